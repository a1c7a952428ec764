"""The part `steady`: what the trends of the target's resources mean for the run."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from msgspec import structs

from loadeval.analysis.leaks.judge import MIN_GROWING_SHARE, MIN_STABLE_SHARE
from loadeval.analysis.leaks.lives import Lives
from loadeval.analysis.leaks.memory import memory_judged
from loadeval.analysis.leaks.trend import Doubt, Trend, TrendVerdict
from loadeval.analysis.leaks.units import DAY, amount_in, period_within
from loadeval.analysis.run import Run
from loadeval.analysis.verdict import Finding, Part, Status, finding, verdict_of
from loadeval.core.lives import belongs_to
from loadeval.core.resources import kind_of
from loadeval.messages.phrase import Phrase, Text, phrase

# A run says that it was too short to see slow leaks, if the slowest that it could have seen is
# this many times the budget.
_BLIND_FACTOR = 10
# A replica that ran for under this share of the run, and has too few samples, came or went too
# soon. One that ran for longer and still has too few was not watched well enough.
_MOST_SHARE_WHEN_TOO_SHORT = 0.5
_MOST_REPLICAS_NAMED = 5

Trends = Mapping[str, Mapping[str, Trend]]  # These are by owner, and then by resource.


def steady_findings(run: Run, judged: Trends) -> Iterator[Finding]:
    """`judged` holds the trends that bear on the verdict."""
    for why in run.manifest.unseen:
        yield _finding(Status.INCONCLUSIVE, phrase("steady.unseen", reason=why))
    unwatched: list[Text] = [
        name for name in run.manifest.watched if not any(belongs_to(o, name) for o in judged)
    ]
    if not (judged or unwatched or run.manifest.unseen):
        unwatched.append(phrase("finding_part.the_target"))
    for name in unwatched:
        yield _finding(Status.INCONCLUSIVE, phrase("finding.unwatched", owner=name))

    lives = Lives(run.series, run.scenario)
    brief = brief_replicas(run, judged)
    by_watch: dict[str, list[str]] = defaultdict(list)
    for owner, trends in judged.items():
        by_watch[lives.watch_of(owner)].append(owner)
        if owner not in brief:
            yield from _of_owner(run, owner, trends)
    for watch, owners in by_watch.items():
        if shares := {owner: brief[owner] for owner in owners if owner in brief}:
            yield from _of_brief_replicas(run, watch, judged, shares, len(shares) == len(owners))


def brief_replicas(run: Run, judged: Trends) -> dict[str, float]:
    """The replicas that were too short-lived to count alone, with each one's share of the run."""
    lives, brief = Lives(run.series, run.scenario), {}
    for owner, trends in judged.items():
        if lives.watch_of(owner) != owner:
            lived, warm_s, end_s = lives.of(owner), run.warm_up_s, run.total.end_s
            seconds = max(lived[-1][1] - max(lived[0][0], warm_s), 0)
            share = seconds / (end_s - warm_s) if end_s > warm_s else 0
            too_short = all(trend.doubt is Doubt.TOO_SHORT for trend in trends.values())
            if share < (_MOST_SHARE_WHEN_TOO_SHORT if too_short else MIN_GROWING_SHARE):
                brief[owner] = share
    return brief


def _of_brief_replicas(
    run: Run, watch: str, judged: Trends, shares: dict[str, float], are_all: bool
) -> Iterator[Finding]:
    """What one brief replica shows may be only its warm-up. Together they count as lives do."""
    findings = {owner: list(_of_owner(run, owner, judged[owner])) for owner in shares}
    failed, passed = (
        [owner for owner in shares if verdict_of(findings[owner]) is status]
        for status in (Status.FAIL, Status.PASS)
    )
    if len(failed) > 1 and sum(shares[owner] for owner in failed) >= max(
        MIN_GROWING_SHARE, sum(shares[owner] for owner in passed)
    ):
        for owner in sorted(failed, key=shares.__getitem__)[-_MOST_REPLICAS_NAMED:]:
            yield from (found for found in findings[owner] if found.status is Status.FAIL)
    elif are_all and sum(shares[owner] for owner in passed) < MIN_STABLE_SHARE:
        text = phrase("steady.replicas_too_brief", owner=watch, count=len(shares))
        yield _finding(Status.INCONCLUSIVE, text)
    elif left_out := [owner for owner in shares if owner not in passed]:
        names: list[Text] = [*left_out[:_MOST_REPLICAS_NAMED]]
        text = phrase("steady.brief_replicas", owner=watch, count=len(left_out), names=names)
        yield _finding(Status.NOT_JUDGED, text)


def _of_owner(run: Run, owner: str, trends: Mapping[str, Trend]) -> Iterator[Finding]:
    memory = memory_judged(trends)
    names = [name for name in trends if name != "rss" or memory == "rss"]
    # CPU and network use cannot leak, so they alone do not show that anything held.
    own = [
        name
        for name in names
        if not kind_of(owner, name).is_cost and trends[name].doubt is not Doubt.ALWAYS_ZERO
    ]
    if not own:
        yield _finding(Status.INCONCLUSIVE, phrase("finding.unwatched", owner=owner))
    # With no memory or handles to show, whatever it does show must be decided.
    decisive = [name for name in names if kind_of(owner, name).must_be_decided] or own
    heap_grows = "heap" in trends and trends["heap"].verdict is TrendVerdict.GROWING
    memory_grows = memory in trends and trends[memory].verdict is TrendVerdict.GROWING
    for name in names:
        trend, only_reserved = trends[name], kind_of(owner, name).only_reserved
        about: dict[str, Text] = {"owner": owner, "resource": name, "reason": trend.reason}
        if trend.verdict is TrendVerdict.GROWING and only_reserved:
            if not memory_grows:  # Otherwise it is the same leak, told twice.
                yield _finding(Status.INCONCLUSIVE, phrase("finding.vms_growing", **about))
        elif trend.verdict is TrendVerdict.GROWING:
            about["when"] = run.calendar.phrase(trend.onset_s or 0)
            text = phrase("finding.growing", **about)
            if advice := _advice(owner, name):
                text = phrase("steady.growing", advice=advice, **about)
            yield _finding(Status.FAIL, text)
        elif trend.verdict is TrendVerdict.STABLE:
            if name == memory:
                yield from _slow_leaks(owner, trend, run.total.loaded_s)
        elif trend.doubt is Doubt.SETTLED:
            yield _finding(Status.NOTE, phrase("steady.settled", **about))
        elif name == memory and heap_grows:
            continue  # The heap has settled that doubt.
        elif name in decisive or (trend.is_rising and not only_reserved):
            yield _finding(Status.INCONCLUSIVE, phrase("finding.undecided", **about))
        elif trend.doubt is Doubt.ALWAYS_ZERO:
            yield _finding(Status.NOT_JUDGED, phrase("steady.no_data", owner=owner, resource=name))


def _advice(owner: str, resource: str) -> Phrase | None:
    """What to do about a leak, where there is something better than to profile the target."""
    if kind_of(owner, resource).is_cost:
        return phrase("leak_advice.cost")
    match resource:
        case "heap":
            return phrase("leak_advice.heap")
        case "threads" | "goroutines":
            return phrase("leak_advice.threads")
        case "handles" | "sockets" | "disk_held":
            return phrase("leak_advice.handles")
        case "processes" | "zombies":
            return phrase("leak_advice.processes")
    return None


def _slow_leaks(owner: str, trend: Trend, loaded_s: float) -> Iterator[Finding]:
    detectable = trend.detectable_per_day or 0
    if detectable > _BLIND_FACTOR * (trend.budget_per_day or 0):
        period, period_s = period_within(loaded_s)
        pace = amount_in(trend.unit, (trend.pace_per_day or 0) * period_s / DAY)
        least = amount_in(trend.unit, detectable * period_s / DAY)
        text = phrase("finding.slow_leaks", owner=owner, pace=pace, least=least, period=period)
        yield _finding(Status.NOT_JUDGED, text)


def _finding(status: Status, text: Phrase) -> Finding:
    return structs.replace(finding(Part.STEADY, status, text), code=text.code.partition(".")[2])
