<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="1" failures="1" skipped="2" tests="7" time="0.052" timestamp="2026-12-31T12:22:16.688022+00:00" hostname="host"><testcase classname="" name="tests.test_b" time="0.000"><error message="collection failure">ImportError while importing test module '/project/tests/test_b.py'.
Hint: make sure your test modules/packages have valid Python names.
Traceback:
/usr/lib/python3.11/importlib/__init__.py:126: in import_module
    return _bootstrap._gcd_import(name[level:], package, level)
           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
tests/test_b.py:1: in &lt;module&gt;
    import not_installed
E   ModuleNotFoundError: No module named 'not_installed'</error></testcase><testcase classname="tests.test_a" name="test_passes" time="0.000" /><testcase classname="tests.test_a" name="test_fails" time="0.001"><failure message="AssertionError: wanted #x1B[31mthree&#10;assert (1 + 1) == 3">&gt;   def test_fails(): assert 1 + 1 == 3, "wanted \x1b[31mthree"
                      ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
E   AssertionError: wanted #x1B[31mthree
E   assert (1 + 1) == 3

tests/test_a.py:3: AssertionError</failure></testcase><testcase classname="tests.test_a" name="test_skipped" time="0.000"><skipped type="pytest.skip" message="not here">/project/tests/test_a.py:4: not here</skipped></testcase><testcase classname="tests.test_a" name="test_known" time="0.000"><skipped type="pytest.xfail" message="" /></testcase><testcase classname="tests.test_a.TestGroup" name="test_each[1]" time="0.000" /><testcase classname="tests.test_a.TestGroup" name="test_each[a b]" time="0.000" /></testsuite></testsuites>