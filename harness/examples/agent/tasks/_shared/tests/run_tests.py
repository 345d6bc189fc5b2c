"""Run each function of checks.py, and report as JUnit XML. With pytest you would not need this."""

import traceback
from xml.etree import ElementTree

import checks

suite = ElementTree.Element("testsuite")
for name, test in vars(checks).items():
    if name.startswith("test_"):
        case = ElementTree.SubElement(suite, "testcase", name=name)
        try:
            test()
        except Exception:
            traceback.print_exc()
            ElementTree.SubElement(case, "failure")
ElementTree.ElementTree(suite).write("report.xml")
