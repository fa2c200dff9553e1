"""JUnit XML. `check` has a suite for each file, and a case for each finding and interruption."""

from collections import Counter
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from vance_inspect.inspection.findings import Level
from vance_inspect.inspection.rulebook import RULES
from vance_inspect.protocol.text import visible
from vance_inspect.report.findings import Report, to_text


def suites(reports: Sequence[Report], fail_on: Level, unread: dict[str, str]) -> Element:
    """`unread` gives, by file, why it could not be checked."""
    root = Element("testsuites", name="vance-inspect")
    for report in reports:
        _add_report(root, report, fail_on)
    for file, reason in unread.items():
        suite = SubElement(root, "testsuite", name=visible(file))
        case = SubElement(suite, "testcase", classname=visible(file), name="readable")
        SubElement(case, "error", message=visible(reason)).text = visible(reason)
    return root


def document(root: Element) -> str:
    """The XML of these `testsuites`, with their counts."""
    _number_duplicates(root)
    for element in (root, *root):
        for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(attribute, str(sum(1 for _ in element.iter(tag))))
    indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + tostring(root, encoding="unicode")


def one_suite(name: str, cases: Iterable[Element]) -> str:
    root = Element("testsuites", name="vance-inspect")
    SubElement(root, "testsuite", name=name).extend(cases)
    return document(root)


def verdict_case(suite: str, name: str, tag: str, verdict: str, lines: Sequence[str]) -> Element:
    """`tag` is `failure`, `error`, or `system-out` for a pass. The first line is the reason."""
    case = Element("testcase", classname=suite, name=name)
    why = {} if tag == "system-out" else {"type": verdict, "message": lines[0]}
    SubElement(case, tag, why).text = "\n".join(lines)
    return case


def _number_duplicates(root: Element) -> None:
    """CI servers merge cases of one name, and some do so across classes and suites."""
    seen: Counter[str] = Counter()
    for element in (*root, *root.iter("testcase")):
        name = element.attrib["name"]
        seen[name] += 1
        if seen[name] > 1:
            element.set("name", f"{name} ({seen[name]})")


def _add_report(root: Element, report: Report, fail_on: Level) -> None:
    file = visible(report.file)
    suite = SubElement(root, "testsuite", name=file)
    for finding in report.findings:
        name = finding.rule + (f" at #{finding.event}" if finding.event else "")
        case = SubElement(suite, "testcase", classname=file, name=name)
        if finding.at_least(fail_on):
            detail = SubElement(case, "failure", type=finding.level, message=finding.message)
        else:
            detail = SubElement(case, "system-out")
        lines = to_text(Report(report.file, report.events, [finding]))
        detail.text = "\n".join([*lines, RULES[finding.rule].explanation])
    for each in report.interruptions:
        # A failure is the finding's, so that --ignore and --fail-on apply to it.
        case = SubElement(suite, "testcase", classname=file, name=f"interruption at #{each.event}")
        if each.state == "undecided":
            SubElement(case, "skipped", message=each.summary)
        SubElement(case, "system-out").text = f"{each.state}: {each.summary}"
    if not report.findings:
        SubElement(suite, "testcase", classname=file, name="no findings")
