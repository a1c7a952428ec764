"""The standard's stability test (clause 7.3): events, resources, and whether the run meets it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Annotated

from msgspec import Struct

from loadeval.analysis.events import listed
from loadeval.analysis.figures import Figures
from loadeval.analysis.leaks.resources import judge_resources
from loadeval.analysis.leaks.trend import Trend, TrendVerdict
from loadeval.analysis.leaks.units import amount_in
from loadeval.analysis.run import Run
from loadeval.analysis.verdict import Finding, Part, Status, finding
from loadeval.core.figures import Count, Meaning
from loadeval.core.progress import Event, EventKind, Period
from loadeval.core.resources import FIXED_OWNERS, kind_of
from loadeval.core.resources import KINDS as RESOURCE_KINDS
from loadeval.messages.phrase import Text, phrase

# A run says that it was too short to see slow leaks, if the slowest that it could have seen is
# this many times the budget.
_BLIND_FACTOR = 10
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
    stability = Stability(
        meets_standard=False,
        unmet=[],
        functions=list(dict.fromkeys(functions)),
        events=recorded.events + listed(found),
        event_counts={kind: counts[kind] for kind in EventKind},
        unexcused_counts={kind: unexcused[kind] for kind in EventKind},
        allowance=scenario.events.allow,
        maintenance=[Period(*period) for period in run.timeline.maintenance(0, run.total.end_s)],
        resources=judge_resources(run.series, scenario) if run.is_soak else {},
    )
    watched = stability.of_target().values()
    conditions = {
        "duration": run.total.loaded_s >= scenario.standard_s - 1,
        "gaps": not run.progress.gaps,
        # The standard knows no excuse and no budget for these two.
        "events": not (counts[EventKind.CRASH] or counts[EventKind.HANG]),
        "real_target": not run.manifest.demo,
        "resources": any(trends.keys() >= _REQUIRED for trends in watched)
        and all(t.verdict is TrendVerdict.STABLE for trends in watched for t in trends.values()),
    }
    stability.unmet = [name for name, met in conditions.items() if not met]
    stability.meets_standard = not stability.unmet
    return stability


def watches_resources(run: Run) -> bool:
    return run.is_soak and run.scenario.watch != []


def resource_findings(run: Run, stability: Stability) -> Iterator[Finding]:
    if not watches_resources(run):
        yield finding(Part.STEADY, Status.NOT_JUDGED, phrase("finding.resources_skipped"))
        return
    judged = stability.of_target()
    owners = dict.fromkeys((*run.manifest.watched, *judged))
    if not owners:
        nobody = phrase("finding_part.the_target")
        yield finding(Part.STEADY, Status.INCONCLUSIVE, phrase("finding.unwatched", owner=nobody))
    for owner in owners:
        yield from _findings_of(run, owner, judged.get(owner, {}))


def _findings_of(run: Run, owner: str, trends: dict[str, Trend]) -> Iterator[Finding]:
    # The tester counts the network's bytes itself, so they do not show that anything was watched.
    own = [name for name in trends if name != "network"]
    if not own:
        yield finding(Part.STEADY, Status.INCONCLUSIVE, phrase("finding.unwatched", owner=owner))
    # With no memory or handles to show, whatever it does show must be decided.
    decisive = [name for name in own if kind_of(owner, name).must_be_decided] or own
    for name, trend in trends.items():
        about: dict[str, Text] = {"owner": owner, "resource": name, "reason": trend.reason}
        if trend.verdict is TrendVerdict.GROWING and kind_of(owner, name).only_reserved:
            yield finding(Part.STEADY, Status.INCONCLUSIVE, phrase("finding.vms_growing", **about))
        elif trend.verdict is TrendVerdict.GROWING:
            yield finding(
                Part.STEADY,
                Status.FAIL,
                phrase("finding.growing", when=run.calendar(trend.onset_s or 0), **about),
            )
        elif trend.verdict is TrendVerdict.INCONCLUSIVE and name in decisive:
            yield finding(Part.STEADY, Status.INCONCLUSIVE, phrase("finding.undecided", **about))
        elif name == "rss":
            yield from _slow_leaks(owner, trend)


def _slow_leaks(owner: str, trend: Trend) -> Iterator[Finding]:
    detectable = trend.detectable_per_day or 0
    if detectable > _BLIND_FACTOR * (trend.budget_per_day or 0):
        pace = amount_in(trend.unit, (trend.pace_per_day or 0) / 24)
        least = amount_in(trend.unit, detectable / 24)
        text = phrase("finding.slow_leaks", owner=owner, pace=pace, least=least)
        yield finding(Part.STEADY, Status.NOT_JUDGED, text)
