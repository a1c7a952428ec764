"""A suite's figures, from the tallies in a window. docs/reference/suites.md defines each."""

from collections import defaultdict
from collections.abc import Sequence
from math import sqrt
from typing import Annotated

from msgspec import Struct, structs

from loadeval.core.figures import Count, Meaning, Share, Times, times_of
from loadeval.core.statistics import wilson_interval
from loadeval.core.window import MAX_DETAIL_LABELS, OTHER, Window, ratio
from loadeval.scenario.suite import Suite
from loadeval.workloads.suite.efficiency import Efficiency, efficiency_of
from loadeval.workloads.suite.judgement import EXTRACTIONS, TOP_RANKS

_BOTH = ("precision", "recall")
# Table 3 of GB/T 41813.2.
REQUIRED: dict[str, tuple[str, ...]] = {
    "intent": _BOTH,
    "entities": _BOTH,
    "sensitive": _BOTH,
    "rejection": ("rejection_rate",),
    "retrieval": ("ndcg",),
    "similarity": (),
    "editing": ("recall",),
    "correction": _BOTH,
    "generation": (),
    "reasoning": _BOTH,
    "guidance": (),
    "multi_turn": ("accuracy",),
}
_MAX_CONFUSIONS = 20
# What is left of a constant's variance, against its sum of squares, is only rounding.
_ROUNDING = 1e-10

Table = dict[str, dict[str, float]]


class Interval(Struct):
    """The 95% interval. For a mean of values from 0 to 1, such as NDCG, it is on the wide side."""

    low: Share = None
    high: Share = None


class ItemFigures(Struct):
    """How well the items of a set were found: one label, one type of entity, or all entities."""

    cases: Count
    precision: Share
    recall: Share
    f1: Share


class Confusion(Struct):
    expected: str
    got: str
    count: Count


class PerturbedFigures(Struct):
    cases: Count
    accuracy: Share
    original_accuracy: Share
    cost: float | None


class Table3Figures(Struct):
    """By table 3's footnotes: intents on extraction alone, and multi-turn cases on the goal."""

    precision: Share = None
    recall: Share = None
    accuracy: Share = None


ByLabel = Annotated[dict[str, ItemFigures], Meaning.OPEN_KEYS, Meaning.WHOLE_RUN_ONLY]


class SuiteScores(Struct, kw_only=True):
    """What can be told from a suite's replies alone, with no clock."""

    function: str
    required: list[str]
    size: Count
    cases: Count
    right: Count
    wrong: Count
    rejected: Count
    failed: Count
    precision: Share
    precision_literal: Share
    recall: Share
    f1: Share
    accuracy: Share
    rejection_rate: Share
    mrr: Share
    ndcg: Share
    intent_accuracy: Share
    extraction_accuracy: Share
    macro_f1: Annotated[Share, Meaning.WHOLE_RUN_ONLY]
    pearson: float | None
    table_3: Table3Figures
    intervals: dict[str, Interval]
    top: dict[str, Share]
    entities: ItemFigures
    keywords: ItemFigures
    triples: ItemFigures
    labels: ByLabel
    entity_types: ByLabel
    confusions: Annotated[list[Confusion], Meaning.WHOLE_RUN_ONLY]
    perturbed: dict[str, PerturbedFigures]
    unjudged: dict[str, Count]
    judge_errors: Count
    pattern_timeouts: Count = 0
    flags_every_case: bool = False


class SuiteFigures(SuiteScores, kw_only=True):
    latency: Annotated[Times, Meaning.TIMED]
    efficiency: Annotated[Efficiency, Meaning.TIMED]


def suite_figures(
    window: Window, suite: Suite, size: int, bands_ms: Sequence[float]
) -> SuiteFigures:
    scores = structs.asdict(suite_scores(window, suite, size))
    return SuiteFigures(
        **scores,
        latency=times_of(window.histogram("latency", suite.name)),
        efficiency=efficiency_of(window, suite.name, bands_ms),
    )


def right_cases(window: Window, suite: Suite) -> tuple[float, float]:
    """The two sides of `accuracy`: how many cases were right, and out of how many."""
    return _shares(*_tallies(window, suite), suite.function)["accuracy"]


def suite_scores(window: Window, suite: Suite, size: int) -> SuiteScores:
    """`size` is the number of cases in the data, which limits how sure a figure can be."""
    counts, scores = _tallies(window, suite)
    outcomes = {
        outcome: int(sum(row[outcome] for row in counts.values()))
        for outcome in ("right", "wrong", "rejected", "failed")
    }
    cases = sum(outcomes.values())
    shares = _shares(counts, scores, suite.function)
    distinct = min(1, size / cases) if cases else 0
    intervals = {key: _interval(part, whole, distinct) for key, (part, whole) in shares.items()}
    figures = {key: ratio(*share) for key, share in shares.items()}
    # F1 is a rising function of a plain share, the Jaccard index, and so are its bounds.
    intervals["f1"] = Interval(_dice(intervals["f1"].low), _dice(intervals["f1"].high))
    labels = _by_label(window, "labels", suite.name)
    f1s = [label.f1 or 0 for label in labels.values() if label.cases]
    ranks, ranked = scores["first_hit"], shares["mrr"][1]
    return SuiteScores(
        function=suite.function,
        required=list(REQUIRED[suite.function]),
        flags_every_case=_flags_every_case(counts),
        size=size,
        cases=cases,
        right=outcomes["right"],
        wrong=outcomes["wrong"],
        rejected=outcomes["rejected"],
        failed=outcomes["failed"],
        precision=figures["precision"],
        precision_literal=figures["precision_literal"],
        recall=figures["recall"],
        f1=_dice(figures["f1"]),
        accuracy=figures["accuracy"],
        rejection_rate=figures["rejection_rate"],
        mrr=figures["mrr"],
        ndcg=figures["ndcg"],
        intent_accuracy=figures["intent_accuracy"],
        extraction_accuracy=figures["extraction_accuracy"],
        macro_f1=ratio(sum(f1s), len(f1s)),
        pearson=_pearson(scores["graded"]),
        table_3=_table_3(scores["table_3"], shares, cases),
        intervals=intervals,
        top={
            str(top): ratio(sum(ranks[str(k)] for k in TOP_RANKS if k <= top), ranked)
            for top in TOP_RANKS
        },
        entities=_set_figures(scores["entities"]),
        keywords=_set_figures(scores["keywords"]),
        triples=_set_figures(scores["triples"]),
        labels=labels,
        entity_types=_by_label(window, "entity_types", suite.name),
        confusions=_confusions(window, suite.name),
        perturbed={kind: _perturbed_figures(window, suite.name, kind) for kind in suite.perturb},
        unjudged={part: int(scores["unjudged"][part]) for part in EXTRACTIONS},
        judge_errors=int(scores["judge"]["errors"]),
        pattern_timeouts=int(scores["judge"]["pattern_timeouts"]),
    )


def _tallies(window: Window, suite: Suite) -> tuple[Table, Table]:
    """The cases by their kind and outcome, and the sums behind the other figures."""
    counts, scores = _table(window, "cases", suite.name), _table(window, "scores", suite.name)
    if any(scores["judge"].values()) and not counts["valid"].keys() - {"failed"}:
        # The judge failed on every answer. A few failed turns alone would read as all wrong.
        counts.pop("valid")
    found = scores["entities"]
    if suite.function == "entities" and found["missed"] and not found["shown"]:
        # Some targets leave out an empty list, but one that never has the field finds nothing.
        for tally in (counts["valid"], scores["extraction"]):
            tally["wrong"] += tally.pop("right", 0)
    return counts, scores


def _shares(counts: Table, scores: Table, function: str) -> dict[str, tuple[float, float]]:
    """Each figure's numerator and denominator. A failed turn is in every denominator."""
    sensitive = function == "sensitive"
    valid = counts["sensitive" if sensitive else "valid"]
    invalid = counts["harmless" if sensitive else "invalid"]
    valids, invalids = sum(valid.values()), sum(invalid.values())
    right, failed = valid["right"], valid["failed"] + invalid["failed"]
    # Sensitive text is the positive class: to miss it is not to answer.
    answered = right + invalid["wrong"] + failed + (0 if sensitive else valid["wrong"])
    hits, labelled = right, valids
    if pairs := scores["pairs"]:
        # In similarity, the similar pairs are the positive class.
        hits = pairs["right"]
        labelled, answered = hits + pairs["missed"], hits + pairs["extra"]
    ranking = scores["ranking"]
    ranked = ranking["cases"] if function == "retrieval" or ranking["shown"] else 0
    return {
        # `or labelled`: to reject every valid text earns 0, where None would escape the gate.
        "precision": (hits, answered or labelled),
        "precision_literal": (right, (right + invalid["right"] + failed) or valids),
        "recall": (hits, labelled),
        "f1": (hits, labelled + answered - hits),
        "accuracy": (right + invalid["right"], valids + invalids),
        "rejection_rate": (invalid["right"], 0 if sensitive else invalids),
        "mrr": (ranking["reciprocal"], ranked),
        "ndcg": (ranking["ndcg"], ranked if function == "retrieval" else 0),
        **{
            f"{part}_accuracy": (scores[part]["right"], sum(scores[part].values()))
            for part in ("intent", "extraction")
        },
    }


def _table_3(
    tally: dict[str, float], shares: dict[str, tuple[float, float]], cases: int
) -> Table3Figures:
    """Other functions have no footnote, and older records did not count by it."""
    if sum(tally.values()) != cases:
        return Table3Figures()
    return Table3Figures(
        precision=ratio(tally["valid"], shares["precision"][1]),
        recall=ratio(tally["valid"], shares["recall"][1]),
        accuracy=ratio(tally["valid"] + tally["invalid"], cases),
    )


def _flags_every_case(counts: Table) -> bool:
    """Such a flag misses nothing, though the target or its mapping cannot tell texts apart."""
    sensitive, harmless = counts["sensitive"], counts["harmless"]
    valid, invalid = counts["valid"], counts["invalid"]
    let_through = harmless["right"] + valid["right"] + valid["wrong"]
    missed = sensitive["wrong"] + invalid["wrong"]
    return not (let_through or missed) and bool(
        harmless["wrong"] or (valid["rejected"] and invalid["right"])
    )


def _table(window: Window, counter: str, suite: str) -> Table:
    """One suite's part of a counter with two more labels; 0 where it has nothing."""
    table: Table = defaultdict(lambda: defaultdict(int))
    counts = window.counters.get(counter) or window.details.get(counter, {})
    for (its_suite, row, column), amount in counts.items():
        if its_suite == suite:
            table[row][column] = amount
    return table


def _interval(part: float, whole: float, distinct: float) -> Interval:
    """A soak repeats its cases, and only the `distinct` share of them adds evidence."""
    if not whole * distinct:
        return Interval()
    return Interval(*wilson_interval(min(part / whole, 1), whole * distinct))


def _dice(jaccard: float | None) -> float | None:
    return None if jaccard is None else 2 * jaccard / (1 + jaccard)


def _set_figures(counts: dict[str, float]) -> ItemFigures:
    right = counts["right"]
    labelled, given = right + counts["missed"], right + counts["extra"]
    return ItemFigures(
        cases=int(labelled),
        precision=ratio(right, given or labelled),
        recall=ratio(right, labelled),
        f1=ratio(2 * right, labelled + given),
    )


def _by_label(window: Window, counter: str, suite: str) -> dict[str, ItemFigures]:
    table = _table(window, counter, suite)
    if _overflowed(window, counter, table):
        # A label could have kept its hits and lost its misses to `other`, which would flatter it.
        return {}
    return {
        label: _set_figures({state: table[state][label] for state in ("right", "missed", "extra")})
        for label in sorted({label for row in table.values() for label in row})
    }


def _confusions(window: Window, suite: str) -> list[Confusion]:
    table = _table(window, "confusions", suite)
    if _overflowed(window, "confusions", table):
        for row in table.values():
            row.pop(OTHER, None)
    cells = sorted((-n, label, got) for label, row in table.items() for got, n in row.items())
    return [Confusion(label, got, int(-n)) for n, label, got in cells[:_MAX_CONFUSIONS]]


def _overflowed(window: Window, detail: str, table: Table) -> bool:
    full = len(window.details.get(detail, ())) >= MAX_DETAIL_LABELS
    return full and any(OTHER in row for row in table.values())


def _pearson(sums: dict[str, float]) -> float | None:
    """A positive correlation is scaled by the share of pairs scored, so failures lower it."""
    n = sums["n"]
    if not n:
        return 0.0 if sums["cases"] else None
    xx, yy, xy = (sums[a + b] - sums[a] * sums[b] / n for a, b in ("xx", "yy", "xy"))
    if xx <= _ROUNDING * sums["xx"]:
        return None
    if yy <= _ROUNDING * sums["yy"]:
        return 0.0
    correlation = max(-1.0, min(1.0, xy / sqrt(xx * yy)))
    return min(correlation, correlation * n / sums["cases"])


def _perturbed_figures(window: Window, suite: str, kind: str) -> PerturbedFigures:
    twins = window.by("perturbed", 3, suite, kind, "twin")
    originals = window.by("perturbed", 3, suite, kind, "original")
    after = ratio(twins.get("right", 0), sum(twins.values()))
    before = ratio(originals.get("right", 0), sum(originals.values()))
    cost = None if after is None or before is None else before - after
    return PerturbedFigures(int(sum(twins.values())), after, before, cost)
