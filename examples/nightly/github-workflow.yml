# A nightly job for a repository that keeps its failing modules in cases/. Copy it to .github/workflows/.
# The runners need spirv-shrink, spirv-tools and the compiler under test on PATH.
name: Nightly reduction

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly-reduction

jobs:
  shard:
    runs-on: [self-hosted, linux]
    timeout-minutes: 330
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    env:
      SHARD: ${{ matrix.shard }}
      SHARDS: ${{ strategy.job-total }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache/restore@v4
        with:
          path: baseline
          key: nightly-reduction-${{ github.run_id }}
          restore-keys: nightly-reduction-
      - run: spirv-shrink batch cases --oracle ocloc -o "part-$SHARD" $(test -d baseline && echo --baseline baseline) --shard "$SHARD/$SHARDS" --budget 18000 --case-budget 1800
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: part-${{ matrix.shard }}
          path: part-${{ matrix.shard }}

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: [self-hosted, linux]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: part-*
          path: parts
      - uses: actions/cache@v4
        with:
          path: baseline
          key: nightly-reduction-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: nightly-reduction-
      - run: spirv-shrink batch cases -o tonight $(test -d baseline && echo --baseline baseline) --merge $(find parts -name spirv-shrink-batch.txt -printf '%h\n')
      - run: mkdir -p baseline && cp tonight/summary.json baseline
      - uses: actions/upload-artifact@v4
        with:
          name: tonight
          path: tonight
