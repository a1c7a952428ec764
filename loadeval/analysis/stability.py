"""The standard's stability test (clause 7.3): events, resources, and whether the run meets it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Annotated

from msgspec import Struct

from loadeval.analysis.events import listed
from loadeval.analysis.figures import Figures
from loadeval.analysis.leaks.resources import judge_resources
from loadeval.analysis.leaks.trend import Doubt, Trend
from loadeval.analysis.run import Run
from loadeval.analysis.steady import Trends, brief_replicas, steady_findings
from loadeval.analysis.verdict import Finding, Part, Status, finding
from loadeval.core.figures import Count, Meaning
from loadeval.core.progress import Event, EventKind, Period
from loadeval.core.resources import FIXED_OWNERS, kind_of
from loadeval.core.resources import KINDS as RESOURCE_KINDS
from loadeval.messages.phrase import phrase

_REQUIRED = {name for name, kind in RESOURCE_KINDS.items() if kind.required_by_standard}


class Stability(Struct, kw_only=True):
    meets_standard: bool
    unmet: list[str]  # These name the conditions of the standard's test that the run lacks.
    functions: list[str]
    events: list[Event]
    event_counts: dict[str, Count]
    unexcused_counts: dict[str, Count]
    allowance: dict[str, Count]
    maintenance: list[Period]
    resources: Annotated[dict[str, dict[str, Trend]], Meaning.OPEN_KEYS, Meaning.OF_RESOURCES]

    def of_target(self) -> dict[str, dict[str, Trend]]:
        """The trends that bear on the verdict: not the tester's, nor any whole host's."""
        return {
            owner: {
                name: trend for name, trend in trends.items() if not kind_of(owner, name).whole_host
            }
            for owner, trends in self.resources.items()
            if owner not in FIXED_OWNERS
        }


def judge_stability(run: Run, figures: Figures, found: Sequence[Event]) -> Stability:
    """`found` is the events that the analysis found, to which any that were recorded are added."""
    scenario, recorded = run.scenario, run.recorded_events
    counts = Counter(recorded.counts) + Counter(event.kind.value for event in found)
    unexcused = Counter(recorded.unexcused) + Counter(e.kind.value for e in found if not e.excused)
    functions = [suite.function for suite in figures.suites.values() if suite.cases]
    if figures.dialogues and figures.dialogues.ended:
        functions.append("multi_turn")
    conversations = sum(figures.ended().values())
    resources = {}
    if run.is_soak:
        resources = judge_resources(
            run.series, scenario, conversations, run.manifest.planned_s, run.shape
        )
    stability = Stability(
        meets_standard=False,
        unmet=[],
        functions=list(dict.fromkeys(functions)),
        events=recorded.events + listed(found),
        event_counts={kind: counts[kind] for kind in EventKind},
        unexcused_counts={kind: unexcused[kind] for kind in EventKind},
        allowance=scenario.events.allow,
        maintenance=run.timeline.maintenance(0, run.total.end_s),
        resources=resources,
    )
    conditions = {
        "duration": run.total.loaded_s >= scenario.standard_s - 1,
        "gaps": not run.progress.gaps,
        # The standard knows no excuse and no budget for these two.
        "events": not (counts[EventKind.CRASH] or counts[EventKind.HANG]),
        "real_target": not run.manifest.demo,
        **({"imported": False} if run.manifest.imported_from else {}),
        "resources": _all_stable(run, stability.of_target()),
    }
    stability.unmet = [name for name, met in conditions.items() if not met]
    stability.meets_standard = not stability.unmet
    return stability


def _all_stable(run: Run, judged: Trends) -> bool:
    """Whether the resources that the standard names were watched, and every resource held."""
    brief = brief_replicas(run, judged)
    counted = [
        {name: trend for name, trend in trends.items() if trend.doubt is not Doubt.ALWAYS_ZERO}
        for owner, trends in judged.items()
        if owner not in brief
    ]
    return (
        not run.manifest.unseen
        and any(trends.keys() >= _REQUIRED for trends in counted)
        and all(trend.held for trends in counted for trend in trends.values())
    )


def watches_resources(run: Run) -> bool:
    return run.is_soak and run.scenario.watch != []


def resource_findings(run: Run, stability: Stability) -> Iterator[Finding]:
    if not watches_resources(run):
        yield finding(Part.STEADY, Status.NOT_JUDGED, phrase("finding.resources_skipped"))
        return
    yield from steady_findings(run, stability.of_target())
