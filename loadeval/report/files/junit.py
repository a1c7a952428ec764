"""`junit.xml`: a case for each part, gate and stability check, so that CI shows the verdict."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from loadeval.analysis.gates import Doubt
from loadeval.analysis.leaks.trend import TrendVerdict
from loadeval.analysis.summary import Summary
from loadeval.analysis.verdict import Part, Status, texts_of
from loadeval.core.progress import EventKind
from loadeval.core.resources import FIXED_OWNERS
from loadeval.core.text import printable
from loadeval.report.lines import describe_drill, describe_event, gate_value

# An inconclusive check is an error, since CI shows a skipped one as green.
_TAGS = {
    Status.FAIL: "failure",
    Status.INCONCLUSIVE: "error",
    Status.NOT_JUDGED: "skipped",
    Status.NOT_ASKED: "skipped",
}
_TOTALS = {"failures": "failure", "errors": "error", "skipped": "skipped"}
_GATE_CODES = ("gate_failed", "period_failed", "gate_no_data", "gate_cut_off", "gate_tester")
# Only a soak looks for these kinds of event, and only if it judges their part.
_AGEING_PARTS = {EventKind.SLOWDOWN: Part.FAST, EventKind.WRONG_ANSWERS: Part.RIGHT}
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
    facts = [
        ("verdict", summary.verdict),
        *summary.parts.items(),
        ("id", run.id),
        ("demo", run.demo),
    ]
    for name, value in facts:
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
    """Each finding lands in one case, so that the file is red just when the verdict is."""

    def __init__(self, summary: Summary) -> None:
        self._summary = summary
        self._unclaimed = list(summary.findings)

    def all(self) -> list[_Case]:
        checks = [*self._gates(), *self._invariants(), *self._events(), *self._resources()]
        return [*self._parts(), *checks, *self._drills(), *self._rest()]

    def _parts(self) -> Iterator[_Case]:
        for part, status in self._summary.parts.items():
            its = (found for found in self._summary.findings if found.part is part)
            reasons = texts_of(its, Status.FAIL, Status.INCONCLUSIVE)
            # A part that has no reason of its own is in doubt because the load was not applied.
            shown = reasons or (self._summary.reasons if status is Status.INCONCLUSIVE else [])
            yield _Case("parts", part, status, " ".join(map(str, shown)))

    def _gates(self) -> Iterator[_Case]:
        for gate in self._summary.gates:
            words = "There was no data." if gate.value is None else f"It was {gate_value(gate)}."
            case = _Case("gates", gate.gate, gate.status, words)
            if gate.status is Status.PASS:
                yield self._with_finding(case, ("gate_by_user",), gate=gate.gate)
            elif gate.status is Status.NOT_JUDGED:
                yield self._with_finding(case, ("default_no_data",), path=".".join(gate.path))
            elif gate.doubt is Doubt.NO_REQUIREMENT:
                yield self._with_finding(
                    case, ("no_requirement",), path=gate.gate.rsplit(maxsplit=2)[0]
                )
            else:
                yield self._with_finding(case, _GATE_CODES, gate=gate.gate)

    def _events(self) -> Iterator[_Case]:
        stability, findings = self._summary.stability, self._summary.findings
        for kind, count in stability.event_counts.items():
            failures = [str(found.text) for found in self._unclaimed if found.event == kind]
            self._unclaimed = [found for found in self._unclaimed if found.event != kind]
            status = Status.PASS if self._looked_for(EventKind(kind)) else Status.NOT_JUDGED
            # Several kinds may overrun one budget, and its finding names only the longest event.
            shares_blame = stability.unexcused_counts[kind] and any(f.event for f in findings)
            if failures or (shares_blame and status is Status.PASS):
                status = Status.FAIL
            seen = [f"{count} seen.", *self._described(kind)] if count else []
            yield _Case("events", kind, status, "\n".join([*failures, *seen]))

    def _looked_for(self, kind: EventKind) -> bool:
        summary, part = self._summary, _AGEING_PARTS.get(kind)
        if part and (summary.run.command != "soak" or summary.parts[part] is Status.NOT_ASKED):
            return False
        return summary.turns.total > 0

    def _described(self, kind: str) -> list[str]:
        calendar = self._summary.run.calendar
        events = self._summary.stability.events
        return [str(describe_event(event, calendar)) for event in events if event.kind == kind]

    def _drills(self) -> list[_Case]:
        summary, calendar = self._summary, self._summary.run.calendar
        self._unclaimed = [found for found in self._unclaimed if found.code != "drill.not_passed"]
        cases = []
        for name in dict.fromkeys(drill.name for drill in summary.drills):
            times = [drill for drill in summary.drills if drill.name == name]
            settled = (drill.status for drill in times if drill.is_final)
            status = min(settled, key=lambda status: status.rank, default=Status.NOT_JUDGED)
            lines = (str(describe_drill(drill, calendar)) for drill in times)
            cases.append(_Case("drills", name, status, "\n".join(lines)))
        return cases

    def _invariants(self) -> Iterator[_Case]:
        for name, rule in self._summary.invariants.items():
            status = Status.NOT_JUDGED if rule.rate is None else Status.PASS
            words = "1 breach" if rule.breaches == 1 else f"{rule.breaches} breaches"
            case = _Case("invariants", name, status, words)
            yield self._with_finding(case, ("breach",), name=name)

    def _resources(self) -> Iterator[_Case]:
        for owner, trends in self._summary.stability.resources.items():
            for resource, trend in trends.items() if owner not in FIXED_OWNERS else ():
                status = Status.PASS if trend.verdict is TrendVerdict.STABLE else Status.NOT_JUDGED
                case = _Case("resources", f"{owner} {resource}", status, str(trend.reason))
                yield self._with_finding(case, _RESOURCE_CODES, owner=owner, resource=resource)

    def _rest(self) -> Iterator[_Case]:
        for found in self._unclaimed:
            about = (
                found.values.get(key) for key in ("owner", "stream", "workload", "suite", "part")
            )
            name = " ".join(filter(None, (found.code, *about)))
            group = "notes" if found.status is Status.NOTE else "run"
            yield _Case(group, name, found.status, str(found.text))

    def _with_finding(self, case: _Case, codes: tuple[str, ...], /, **values: str) -> _Case:
        """The case as it stands, unless a finding with these codes and values is about it."""
        for found in self._unclaimed:
            if found.code in codes and values.items() <= found.text.values.items():
                self._unclaimed.remove(found)
                return case._replace(status=found.status, words=str(found.text))
        return case
