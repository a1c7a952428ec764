"""`junit.xml`: a case for each gate and stability check, so that CI shows the verdict."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from loadeval.analysis.findings import CONTEXT, gate_findings
from loadeval.core.text import printable
from loadeval.messages.formatting import number

Summary = Mapping[str, Any]
Case = tuple[str, str, str, str]  # group, name, status, words
# An inconclusive check is an error, since CI shows a skipped one as green.
_TAGS = {"fail": "failure", "inconclusive": "error", "not_judged": "skipped"}
_TOTALS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def junit_xml(summary: Summary) -> str:
    run = summary["run"]
    suite = Element("testsuite", name=f"loadeval {run['command']} {run['name']}")
    properties = SubElement(suite, "properties")
    for name, value in {
        "verdict": summary["verdict"],
        "id": run["id"],
        "demo": run["demo"],
    }.items():
        SubElement(properties, "property", name=name, value=str(value).lower())
    cases = list(_cases(summary))
    for group, name, status, words in cases:
        case = SubElement(suite, "testcase", classname=f"loadeval.{group}", name=name, time="0")
        if status in _TAGS:
            SubElement(case, _TAGS[status], message=words).text = words
        elif words:
            SubElement(case, "system-out").text = words
    totals = {name: len(suite.findall(f"testcase/{tag}")) for name, tag in _TOTALS.items()}
    totals |= {"tests": len(cases), "time": summary["coverage"]["loaded_s"]}
    suite.attrib |= {name: str(total) for name, total in totals.items()}
    suite.set("timestamp", run["started"][:19])
    root = Element("testsuites")
    root.append(suite)
    indent(root)
    text = printable(tostring(root, "unicode", xml_declaration=False))
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + re.sub("[\ufffe\uffff]", "?", text) + "\n"


def _cases(summary: Summary) -> Iterator[Case]:
    """Each finding lands in exactly one case, so the file is red just when the verdict is."""
    left = list(summary["findings"])

    def claim(
        group: str, name: str, codes: str, otherwise: str, words: str, /, **values: str
    ) -> Case:
        for found in left:
            if found["code"] in codes.split() and values.items() <= found["values"].items():
                left.remove(found)
                return group, name, found["status"], found["text"]
        return group, name, otherwise, words

    for gate in summary["gates"]:
        found = next(gate_findings([gate]), None)
        if found in left:
            left.remove(found)
        words = found["text"] if found else f"It was {number(gate['value'])}."
        yield "gates", gate["gate"], gate["status"], words
    for name, rule in summary["invariants"].items():
        status = "not_judged" if rule["rate"] is None else "pass"
        yield claim("invariants", name, "breach", status, f"{rule['breaches']} breaches", name=name)
    for kind, count in summary["stability"]["event_counts"].items():
        judged = summary["turns"]["total"] and not count
        words = f"{count} seen; they are excused, or fail only a soak." if count else ""
        yield claim("events", kind, "event", "pass" if judged else "not_judged", words, kind=kind)
    for owner, trends in summary["stability"]["resources"].items():
        for resource, trend in trends.items() if owner not in CONTEXT else ():
            status = "pass" if trend["verdict"] == "stable" else "not_judged"
            name, codes = f"{owner} {resource}", "growing vms_growing undecided"
            which = {"owner": owner, "resource": resource}
            yield claim("resources", name, codes, status, trend["reason"], **which)
    for found in left:
        about = (found["values"].get(key) for key in ("owner", "stream", "suite", "part"))
        yield "run", " ".join(filter(None, (found["code"], *about))), found["status"], found["text"]
