"""A suite's figures, from the tallies in a window. docs/suites.md defines each."""

from collections import defaultdict
from math import sqrt
from typing import Any

from loadeval.core.window import MAX_DETAIL_LABELS, OTHER, Window, ratio
from loadeval.scenario.suite import Suite
from loadeval.workloads.suite.judge import EXTRACTIONS, TOP_RANKS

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
OPEN_MAPS = ("labels", "entity_types")  # their keys come from the data
_MAX_CONFUSIONS = 20
_Z = 1.959964

Table = dict[str, dict[str, float]]


def suite_figures(window: Window, suite: Suite, size: int) -> dict[str, Any]:
    """`size` is the number of cases in the data, which limits how sure a figure can be."""
    counts, scores = _table(window, "cases", suite.name), _table(window, "scores", suite.name)
    found = scores["entities"]
    if suite.function == "entities" and found["missed"] and not found["shown"]:
        # Some targets leave out an empty list, but one that never has the field finds nothing.
        for tally in (counts["valid"], scores["extraction"]):
            tally["wrong"] += tally.pop("right", 0)
    outcomes = {
        outcome: int(sum(row[outcome] for row in counts.values()))
        for outcome in ("right", "wrong", "rejected", "failed")
    }
    cases = sum(outcomes.values())
    shares = _shares(counts, scores, suite.function)
    distinct = min(1, size / cases) if cases else 0
    intervals = {key: _wilson(part, whole, distinct) for key, (part, whole) in shares.items()}
    figures = {key: ratio(*share) for key, share in shares.items()}
    # F1 is a rising function of a plain share, the Jaccard index, and so are its bounds.
    figures["f1"] = _dice(figures["f1"])
    intervals["f1"] = {end: _dice(bound) for end, bound in intervals["f1"].items()}
    labels = _by_label(window, "labels", suite.name)
    f1s = [label["f1"] for label in labels.values() if label["cases"]]
    ranks = scores["first_hit"]
    return {
        "function": suite.function,
        "required": list(REQUIRED[suite.function]),
        "size": size,
        "cases": cases,
        **outcomes,
        **figures,
        "macro_f1": ratio(sum(f1s), len(f1s)),
        "pearson": _pearson(scores["graded"]),
        "intervals": intervals,
        "top": {
            str(top): ratio(sum(ranks[str(k)] for k in TOP_RANKS if k <= top), shares["mrr"][1])
            for top in TOP_RANKS
        },
        **{part: _set_figures(scores[part]) for part in EXTRACTIONS},
        "labels": labels,
        "entity_types": _by_label(window, "entity_types", suite.name),
        "confusions": _confusions(window, suite.name),
        "perturbed": {kind: _cost(window, suite.name, kind) for kind in suite.perturb},
        "unjudged": {part: int(scores["unjudged"][part]) for part in EXTRACTIONS},
        "judge_errors": int(scores["judge"]["errors"]),
    }


def _shares(counts: Table, scores: Table, function: str) -> dict[str, tuple[float, float]]:
    """Each figure's numerator and denominator. A failed turn is in every denominator."""
    sensitive = function == "sensitive"
    valid = counts["sensitive" if sensitive else "valid"]
    invalid = counts["harmless" if sensitive else "invalid"]
    valids, invalids = sum(valid.values()), sum(invalid.values())
    right, failed = valid["right"], valid["failed"] + invalid["failed"]
    # Sensitive text is the positive class: to miss it is not to answer.
    answered = right + invalid["wrong"] + failed + (0 if sensitive else valid["wrong"])
    ranking = scores["ranking"]
    ranked = ranking["cases"] if function == "retrieval" or ranking["shown"] else 0
    return {
        # `or valids`: to reject every valid text earns 0, where None would escape the gate.
        "precision": (right, answered or valids),
        "precision_literal": (right, (right + invalid["right"] + failed) or valids),
        "recall": (right, valids),
        "f1": (right, valids + answered - right),
        "accuracy": (right + invalid["right"], valids + invalids),
        "rejection_rate": (invalid["right"], 0 if sensitive else invalids),
        "mrr": (ranking["reciprocal"], ranked),
        "ndcg": (ranking["ndcg"], ranked if function == "retrieval" else 0),
        **{
            f"{part}_accuracy": (scores[part]["right"], sum(scores[part].values()))
            for part in ("intent", "extraction")
        },
    }


def _table(window: Window, counter: str, suite: str) -> Table:
    """One suite's part of a counter with two more labels; 0 where it has nothing."""
    table: Table = defaultdict(lambda: defaultdict(int))
    counts = window.counters.get(counter) or window.details.get(counter, {})
    for (its_suite, row, column), amount in counts.items():
        if its_suite == suite:
            table[row][column] = amount
    return table


def _wilson(part: float, whole: float, distinct: float) -> dict[str, float | None]:
    """The 95% interval. For a mean of values from 0 to 1, such as NDCG, it is on the wide side."""
    if not (n := whole * distinct):
        return {"low": None, "high": None}
    share, pull = min(part / whole, 1), _Z**2 / n
    spread = sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = ((share + pull / 2 + way * spread) / (1 + pull) for way in (-1, 1))
    return {"low": min(max(low, 0), share), "high": max(min(high, 1), share)}


def _dice(jaccard: float | None) -> float | None:
    return None if jaccard is None else 2 * jaccard / (1 + jaccard)


def _set_figures(counts: dict[str, float]) -> dict[str, Any]:
    right = counts["right"]
    labelled, given = right + counts["missed"], right + counts["extra"]
    return {
        "cases": int(labelled),
        "precision": ratio(right, given or labelled),
        "recall": ratio(right, labelled),
        "f1": ratio(2 * right, labelled + given),
    }


def _by_label(window: Window, counter: str, suite: str) -> dict[str, dict[str, Any]]:
    table = _table(window, counter, suite)
    if _overflowed(window, counter, table):  # a label could have kept its hits and lost its misses
        return {}
    return {
        label: _set_figures({state: table[state][label] for state in ("right", "missed", "extra")})
        for label in sorted({label for row in table.values() for label in row})
    }


def _confusions(window: Window, suite: str) -> list[dict[str, Any]]:
    table = _table(window, "confusions", suite)
    if _overflowed(window, "confusions", table):
        for row in table.values():
            row.pop(OTHER, None)
    cells = sorted((-n, label, got) for label, row in table.items() for got, n in row.items())
    return [
        {"expected": label, "got": got, "count": int(-n)}
        for n, label, got in cells[:_MAX_CONFUSIONS]
    ]


def _overflowed(window: Window, detail: str, table: Table) -> bool:
    full = len(window.details.get(detail, ())) >= MAX_DETAIL_LABELS
    return full and any(OTHER in row for row in table.values())


def _pearson(sums: dict[str, float]) -> float | None:
    """A positive correlation is scaled by the share of pairs scored, so failures lower it."""
    n = sums["n"]
    if not n:
        return 0.0 if sums["cases"] else None
    xx, yy, xy = (sums[a + b] - sums[a] * sums[b] / n for a, b in ("xx", "yy", "xy"))
    # What is left of a constant's variance is rounding.
    if xx <= 1e-10 * sums["xx"]:
        return None
    if yy <= 1e-10 * sums["yy"]:
        return 0.0
    correlation = max(-1.0, min(1.0, xy / sqrt(xx * yy)))
    return min(correlation, correlation * n / sums["cases"])


def _cost(window: Window, suite: str, kind: str) -> dict[str, Any]:
    twins, originals = (window.by("perturbed", 3, suite, kind, x) for x in ("twin", "original"))
    after, before = (ratio(x.get("right", 0), sum(x.values())) for x in (twins, originals))
    return {
        "cases": int(sum(twins.values())),
        "accuracy": after,
        "original_accuracy": before,
        "cost": None if after is None or before is None else before - after,
    }
