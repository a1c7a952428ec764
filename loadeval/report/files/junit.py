"""`junit.xml`: a case for each gate and stability check, so that CI shows the verdict."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from loadeval.analysis.gates import gate_findings
from loadeval.analysis.leaks.trend import TrendVerdict
from loadeval.analysis.summary import Summary
from loadeval.analysis.verdict import Status
from loadeval.core.resources import FIXED_OWNERS
from loadeval.core.text import printable
from loadeval.messages.formatting import number

# An inconclusive check is an error, since CI shows a skipped one as green.
_TAGS = {Status.FAIL: "failure", Status.INCONCLUSIVE: "error", Status.NOT_JUDGED: "skipped"}
_TOTALS = {"failures": "failure", "errors": "error", "skipped": "skipped"}
_RESOURCE_CODES = ("growing", "vms_growing", "undecided")


class _Case(NamedTuple):
    group: str
    name: str
    status: Status
    words: str


def junit_xml(summary: Summary) -> str:
    run = summary.run
    suite = Element("testsuite", name=f"loadeval {run.command} {run.name}")
    properties = SubElement(suite, "properties")
    for name, value in {"verdict": summary.verdict, "id": run.id, "demo": run.demo}.items():
        SubElement(properties, "property", name=name, value=str(value).lower())
    cases = _Cases(summary).all()
    for group, name, status, words in cases:
        case = SubElement(suite, "testcase", classname=f"loadeval.{group}", name=name, time="0")
        if status in _TAGS:
            SubElement(case, _TAGS[status], message=words).text = words
        elif words:
            SubElement(case, "system-out").text = words
    for name, tag in _TOTALS.items():
        suite.set(name, str(len(suite.findall(f"testcase/{tag}"))))
    suite.set("tests", str(len(cases)))
    suite.set("time", str(summary.coverage.loaded_s))
    suite.set("timestamp", run.started[:19])  # JUnit's schema takes no fraction and no zone.
    root = Element("testsuites")
    root.append(suite)
    indent(root)
    text = printable(tostring(root, "unicode", xml_declaration=False))
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + re.sub("[\ufffe\uffff]", "?", text) + "\n"


class _Cases:
    """Each finding lands in exactly one case, so the file is red just when the verdict is."""

    def __init__(self, summary: Summary) -> None:
        self._summary = summary
        self._unclaimed = list(summary.findings)

    def all(self) -> list[_Case]:
        checks = [*self._gates(), *self._invariants(), *self._events(), *self._resources()]
        return [*checks, *self._rest()]

    def _gates(self) -> Iterator[_Case]:
        for gate in self._summary.gates:
            found = next(gate_findings([gate]), None)
            if found in self._unclaimed:
                self._unclaimed.remove(found)
            words = str(found.text) if found else f"It was {number(gate.value or 0)}."
            yield _Case("gates", gate.gate, gate.status, words)

    def _invariants(self) -> Iterator[_Case]:
        for name, rule in self._summary.invariants.items():
            status = Status.NOT_JUDGED if rule.rate is None else Status.PASS
            case = _Case("invariants", name, status, f"{rule.breaches} breaches")
            yield self._with_finding(case, ("breach",), name=name)

    def _events(self) -> Iterator[_Case]:
        for kind, count in self._summary.stability.event_counts.items():
            status = Status.PASS if self._summary.turns.total and not count else Status.NOT_JUDGED
            words = f"{count} seen; they are excused, or fail only a soak." if count else ""
            yield self._with_finding(_Case("events", kind, status, words), ("event",), kind=kind)

    def _resources(self) -> Iterator[_Case]:
        for owner, trends in self._summary.stability.resources.items():
            for resource, trend in trends.items() if owner not in FIXED_OWNERS else ():
                status = Status.PASS if trend.verdict is TrendVerdict.STABLE else Status.NOT_JUDGED
                case = _Case("resources", f"{owner} {resource}", status, str(trend.reason))
                yield self._with_finding(case, _RESOURCE_CODES, owner=owner, resource=resource)

    def _rest(self) -> Iterator[_Case]:
        for found in self._unclaimed:
            about = (found.values.get(key) for key in ("owner", "stream", "suite", "part"))
            name = " ".join(filter(None, (found.code, *about)))
            yield _Case("run", name, found.status, str(found.text))

    def _with_finding(self, case: _Case, codes: tuple[str, ...], /, **values: str) -> _Case:
        """The case as it stands, unless a finding with these codes and values is about it."""
        for found in self._unclaimed:
            if found.code in codes and values.items() <= found.text.values.items():
                self._unclaimed.remove(found)
                return case._replace(status=found.status, words=str(found.text))
        return case
