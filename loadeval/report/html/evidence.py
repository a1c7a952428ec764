"""Where on the page each finding's evidence is."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from loadeval.analysis.last_against_first import WORSENING
from loadeval.analysis.summary import Summary
from loadeval.analysis.verdict import Finding, Part
from loadeval.core.progress import EventKind
from loadeval.messages.phrase import Phrase, phrase
from loadeval.report.gate_words import requirement

MOST_GAPS = 40  # The table of events lists this many.
# An event's times are rounded to a hundredth of a second.
_ROUNDING_S = 0.011
_CHART_OF_PART = {Part.UP: "errors", Part.FAST: "latency", Part.RIGHT: "right"}
_OF_THE_LOAD = ("cut_short", "ramp", "tool_short", "load_short", "parked", "no_turns")


@dataclass(frozen=True)
class Link:
    anchor: str
    label: Phrase


class Evidence:
    """Rows are known by their places in the summary's lists, counted from 1."""

    def __init__(
        self,
        summary: Summary,
        sections: Collection[str],
        charts: Collection[str],
        close_ups: Collection[str] = (),
    ) -> None:
        """The page has these sections, charts and close-ups, so no link leads nowhere."""
        self._summary, self._sections = summary, sections
        self._close_ups = close_ups
        self._charts = charts if "over_time" in sections else ()

    def links(self, found: Finding) -> list[Link]:
        """The very rows that it rests on, or else the section that tells of its subject."""
        if found.code == "live":
            return []
        rows = list(self._rows(found))
        close_ups = [link for row in rows for link in self.close_up(row.anchor)]
        links = [*close_ups, *rows, *self._chart(found)]
        if found.code in WORSENING and "periods" in self._sections:
            links.append(Link("periods", phrase("section.periods")))
        return links or [*self._section(found)][:1]

    def close_up(self, row: str) -> list[Link]:
        """That of a row such as `event-3`, if it has one."""
        anchor = f"close-up-{row}"
        return [Link(anchor, phrase("close_up.link"))] if anchor in self._close_ups else []

    def resource_anchor(self, owner: str, resource: str) -> str:
        """An owner's name is the user's own text, which an id could not hold."""
        return f"resource-{list(self._summary.stability.resources).index(owner) + 1}-{resource}"

    def _rows(self, found: Finding) -> Iterator[Link]:
        summary, values, at_s = self._summary, found.values, _moment_of(found.text)
        for number, gate in enumerate(summary.gates, 1):
            if gate.gate == values.get("gate") or _is_default(gate.gate, found):
                # The sentence quotes the gate as it was typed, so the link says it in words.
                yield Link(f"gate-{number}", requirement(gate))
        owner, resource = (str(found.text.values.get(name)) for name in ("owner", "resource"))
        if resource in summary.stability.resources.get(owner, ()):
            label = phrase("evidence_link.trend", owner=owner, resource=resource)
            yield Link(self.resource_anchor(owner, resource), label)
        if found.code == "breach":
            invariants = (name == values["name"] for name in summary.invariants)
            yield from _first("invariant", invariants, phrase("evidence_link.breaches"))
        elif found.code == "drill.not_passed":
            drills = (d.name == values["name"] and d.at_s == at_s for d in summary.drills)
            yield from _first("drill", drills, phrase("evidence_link.drill"))
        elif found.code == "gaps":
            gaps = (gap.start_s == at_s for gap in summary.coverage.gaps[:MOST_GAPS])
            yield from _first("gap", gaps, phrase("evidence_link.gap"))
        elif at_s is not None and (kind := found.event or values.get("kind")):
            events = (
                event.kind == kind and abs(event.start_s - at_s) < _ROUNDING_S
                for event in summary.stability.events
            )
            yield from _first("event", events, phrase("evidence_link.event"))

    def _chart(self, found: Finding) -> Iterator[Link]:
        if found.code in (*_OF_THE_LOAD, "gaps") or found.event is EventKind.HANG:
            name = "load"
        elif _moment_of(found.text) is not None or found.code == "gate_failed":
            name = _CHART_OF_PART.get(found.part, "")
        else:
            return
        if name in self._charts:
            yield Link(f"chart-{name}", phrase("evidence_link.chart"))

    def _section(self, found: Finding) -> Iterator[Link]:
        names = ["tester"] if found.code.startswith("limit_") else []
        if found.part is Part.RIGHT:
            is_of_suite = not self._summary.suites.keys().isdisjoint(found.values.values())
            names += [*(() if is_of_suite else ("dialogues",)), "suites", "labels"]
        names += {Part.FAST: ["efficiency"], Part.STEADY: ["stability"]}.get(found.part, [])
        for name in (*names, "stability" if found.event else "tested"):
            if name in self._sections:
                yield Link(name, Phrase(f"section.{name}"))


def _first(prefix: str, matches: Iterable[bool], label: Phrase) -> list[Link]:
    return [Link(f"{prefix}-{n}", label) for n, does in enumerate(matches, 1) if does][:1]


def _is_default(gate: str, found: Finding) -> bool:
    """Such a finding names the default gate's figure, and not the gate."""
    return found.code == "no_requirement" and gate.startswith(f"{found.values['path']} ")


def _moment_of(text: Phrase) -> float | None:
    """The run time that a sentence gives as its `when`, which may lie inside another phrase."""
    at_s, when = text.values.get("at"), text.values.get("when")
    if text.code == "finding_part.moment" and isinstance(at_s, int | float):
        return at_s
    return _moment_of(when) if isinstance(when, Phrase) else None
