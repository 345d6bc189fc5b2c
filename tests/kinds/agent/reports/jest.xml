<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="4" failures="1" errors="0" time="0.531">
  <testsuite name="parse" errors="0" failures="1" skipped="1" timestamp="2026-12-31T12:22:39" time="0.271" tests="4">
    <testcase classname="parse passes" name="parse passes" time="0.002">
    </testcase>
    <testcase classname="parse same" name="parse same" time="0">
    </testcase>
    <testcase classname="parse fails" name="parse fails" time="0">
      <failure>Error: wanted three
    at Object.&lt;anonymous&gt; (/project/test/a.test.js:1:99)</failure>
    at new Promise (&lt;anonymous&gt;)
    </testcase>
    <testcase classname="parse later" name="parse later" time="0">
    </testcase>
    <testcase classname="print same" name="print same" time="0">
      <skipped/>
    </testcase>
  </testsuite>
</testsuites>