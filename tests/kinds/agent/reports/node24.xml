<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testsuite name="parse" time="0.006012" disabled="0" errors="0" tests="4" failures="1" skipped="1" hostname="host">
		<testcase name="passes" time="0.001478" classname="test" file="/project/test/a.test.js"/>
		<testcase name="same" time="0.000940" classname="test" file="/project/test/a.test.js"/>
		<testcase name="fails" time="0.000796" classname="test" file="/project/test/a.test.js" failure="wanted three">
			<failure type="testCodeFailure" message="wanted three">
[Error [ERR_TEST_FAILURE]: wanted three] {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: wanted three
      at TestContext.&lt;anonymous> (/project/test/a.test.js:1:144)
}
			</failure>
		</testcase>
		<testcase name="later" time="0.000206" classname="test" file="/project/test/a.test.js">
			<skipped type="todo" message="true"/>
		</testcase>
	</testsuite>
	<testsuite name="print" time="0.000439" disabled="0" errors="0" tests="1" failures="0" skipped="1" hostname="host">
		<testcase name="same" time="0.000205" classname="test" file="/project/test/a.test.js">
			<skipped type="skipped" message="true"/>
		</testcase>
	</testsuite>
	<testcase name="test/b.test.js" time="0.144084" classname="test" file="/project/test/b.test.js" failure="test failed">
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
	<!-- duration_ms 353.492617 -->
</testsuites>
