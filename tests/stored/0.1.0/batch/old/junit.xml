<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="spirv-shrink" tests="2" failures="1" errors="0" skipped="0">
    <testcase classname="spirv-shrink" name="a.spv" time="0.754">
      <failure type="e7fb8294c799" message="new rejection: cannot compile one">new rejection: cannot compile one
14 to 10 instructions: cases&#x2f;a.spv&#x2f;reduced.spv</failure>
    </testcase>
    <testcase classname="spirv-shrink" name="b.spv" time="0.0">
    </testcase>
  </testsuite>
</testsuites>