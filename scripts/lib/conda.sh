# shellcheck shell=bash
# Programs from conda-forge, for what Debian has only in an older or a different build.

: "${scripts:?common.sh comes first}" "${tools:?}"
readonly rattler='py-rattler>=0.28,<0.31'

# python_environment FOLDER REQUIREMENT...
python_environment() {
    local -r folder=$1
    shift
    python3 -c 'import ensurepip' 2>/dev/null || system_packages python3-venv
    python3 -m venv "$folder"
    "$folder/bin/python" -m pip install --quiet --only-binary :all: "$@"
}

# Debian has no conda client, but conda's own Rust library is on PyPI, and it can install one.
fetch_micromamba() {
    python_environment "$1/python" "$rattler"
    RATTLER_CACHE_DIR=$1/downloads "$1/python/bin/python" "$scripts/lib/fetch_micromamba.py" "$1/prefix"
    rm -rf -- "$1/python" "$1/downloads"
}

# conda_environment FOLDER PACKAGE...
conda_environment() {
    local micromamba=micromamba
    if ! has micromamba; then
        once micromamba fetch_micromamba
        micromamba=$tools/micromamba/prefix/bin/micromamba
    fi
    "$micromamba" create --yes --quiet --root-prefix "$tools/conda" --override-channels --channel conda-forge \
        --prefix "$1" "${@:2}"
}
