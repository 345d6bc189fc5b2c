<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testsuite name="parse" time="0.002360" disabled="0" errors="0" tests="4" failures="1" skipped="1" hostname="host">
		<testcase name="passes" time="0.000782" classname="test"/>
		<testcase name="same" time="0.000101" classname="test"/>
		<testcase name="fails" time="0.000237" classname="test" failure="wanted three">
			<failure type="testCodeFailure" message="wanted three">
[Error [ERR_TEST_FAILURE]: wanted three] {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: wanted three
      at TestContext.&lt;anonymous> (/project/test/a.test.js:1:144)
}
			</failure>
		</testcase>
		<testcase name="later" time="0.000086" classname="test">
			<skipped type="todo" message="true"/>
		</testcase>
	</testsuite>
	<testsuite name="print" time="0.000183" disabled="0" errors="0" tests="1" failures="0" skipped="1" hostname="host">
		<testcase name="same" time="0.000093" classname="test">
			<skipped type="skipped" message="true"/>
		</testcase>
	</testsuite>
	<testcase name="/project/test/b.test.js" time="0.080060" classname="test" failure="test failed">
		<failure type="testCodeFailure" message="test failed">
[Error: test failed] { code: 'ERR_TEST_FAILURE', failureType: 'testCodeFailure', cause: 'test failed', exitCode: 1, signal: null }
		</failure>
	</testcase>
	<!-- tests 6 -->
	<!-- suites 2 -->
	<!-- pass 2 -->
	<!-- fail 2 -->
	<!-- cancelled 0 -->
	<!-- skipped 1 -->
	<!-- todo 1 -->
	<!-- duration_ms 182.928762 -->
</testsuites>
