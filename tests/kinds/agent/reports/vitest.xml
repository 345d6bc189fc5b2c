<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="6" failures="2" errors="0" time="0.009787068">
    <testsuite name="test/a.test.js" timestamp="2026-12-31T12:22:38.465Z" hostname="host" tests="5" failures="1" errors="0" skipped="2" time="0.009787068">
        <testcase classname="test/a.test.js" name="parse &gt; passes" time="0.001006961">
        </testcase>
        <testcase classname="test/a.test.js" name="parse &gt; same" time="0.000158518">
        </testcase>
        <testcase classname="test/a.test.js" name="parse &gt; fails" time="0.006855909">
            <failure message="wanted three" type="Error">
Error: wanted three
 ❯ test/a.test.js:1:136
            </failure>
        </testcase>
        <testcase classname="test/a.test.js" name="parse &gt; later" time="0">
            <skipped/>
        </testcase>
        <testcase classname="test/a.test.js" name="print &gt; same" time="0">
            <skipped/>
        </testcase>
    </testsuite>
    <testsuite name="test/b.test.js" timestamp="2026-12-31T12:22:38.474Z" hostname="host" tests="1" failures="1" errors="0" skipped="0" time="0">
        <testcase classname="test/b.test.js" name="test/b.test.js" time="0">
            <failure message="Cannot find package &apos;not-installed&apos; imported from &apos;/project/test/b.test.js&apos;" type="Error">
Error: Cannot find package &apos;not-installed&apos; imported from &apos;/project/test/b.test.js&apos;
 ❯ test/b.test.js:1:1

⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯
Serialized Error: { code: &apos;ERR_MODULE_NOT_FOUND&apos; }
Caused by: Error: Failed to load url not-installed (resolved id: not-installed) in /project/test/b.test.js. Does the file exist?
 ❯ loadAndTransform node_modules/vite/dist/node/chunks/config.js:22907:33
            </failure>
        </testcase>
    </testsuite>
</testsuites>
