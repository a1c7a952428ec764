"""The patent's figures and ours, from a window's counts."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from loadeval.core.window import OTHER, Window, ratio
from loadeval.scenario.dialogues import NO_BUTTON, OUTCOMES, UNFINISHED
from loadeval.scenario.root import Scenario

MAX_CAUSES = 50


def dialogue_figures(window: Window, scenario: Scenario, slots: Sequence[str]) -> dict[str, Any]:
    spec = scenario.dialogues
    assert spec
    own = [rule.end or NO_BUTTON for rule in spec.rules if rule.end or rule.pick is not None]
    outcomes = dict.fromkeys((*OUTCOMES, *UNFINISHED, *own), 0)
    figures = _figures(window, None, slots, outcomes)
    figures["unobserved_statements"] = int(window.total("unobserved_statements"))
    figures["by_user_type"] = {
        name: _figures(window, name, slots, outcomes) for name in spec.user_types
    }
    return figures


def _figures(
    window: Window, user_type: str | None, slots: Sequence[str], no_outcomes: dict[str, int]
) -> dict[str, Any]:
    outcomes = no_outcomes | {k: int(n) for k, n in window.by("dialogues", 1, user_type).items()}
    ended = sum(outcomes.values()) - outcomes["cut_off"]
    shown = window.total("slots_shown") > 0

    def accuracy(attempt: str | None) -> dict[str, float | None]:
        stated = window.by("slot_checks", 1, user_type, None, attempt) if shown else {}
        right = window.by("slot_checks", 1, user_type, None, attempt, "right")
        return {slot: ratio(right.get(slot, 0), stated.get(slot, 0)) for slot in slots}

    by_slot = accuracy(None)
    known = [value for value in by_slot.values() if value is not None]
    # Success shows in the slots or at the back end. `finished` dialogues showed too little to say.
    can_show = shown or window.total("untimed_requests", "verify") > 0
    successes, judged = float(outcomes["success"]), ended - outcomes["finished"]
    if window.total("closed_with_slots"):
        # It keeps its slots when it succeeds, so an empty closing reply is a loss, not a clearing.
        successes, judged = successes - window.total("dialogues_assumed", user_type), ended
    elif never_said_done(window):
        successes += outcomes["not_done"]  # its flag may mean nothing; the verdict says so
    return {
        "ended": ended,
        "cut_off": outcomes["cut_off"],
        "mean_length": ratio(window.total("dialogue_messages", user_type), ended),
        "completion_rate": ratio(window.total("dialogues_complete", user_type), ended),
        "success_rate": ratio(successes, judged) if can_show else None,
        "slot_accuracy": by_slot,
        "first_try_accuracy": accuracy("first"),
        "system_accuracy": sum(known) if known else None,
        "mean_slot_accuracy": ratio(sum(known), len(known)),
        "outcomes": outcomes,
    }


def never_said_done(window: Window) -> bool:
    outcomes = window.by("dialogues", 1)
    return "not_done" in outcomes and "success" not in outcomes


def causes(window: Window) -> dict[str, list[dict[str, Any]]]:
    """First-try accuracy by value, by template and by both, where it is below 1; worst first."""
    shown = window.total("slots_shown") > 0
    tables: dict[str, dict[tuple[str, ...], list[float]]] = {
        name: defaultdict(lambda: [0, 0]) for name in ("values", "templates", "wordings")
    }
    statements = window.details.get("statements", {}) if shown else {}
    for (slot, template, result, value), count in statements.items():
        tables["values"][slot, value][result == "right"] += count
        tables["templates"][slot, template][result == "right"] += count
        tables["wordings"][slot, value, template][result == "right"] += count
    values = _worst(tables["values"], ("slot", "value"))
    for row in values:
        slot, value = row["slot"], row["value"]
        both = {key[2:]: n for key, n in tables["wordings"].items() if key[:2] == (slot, value)}
        row["templates"] = sorted(_rows(both, ("template",)), key=lambda row: row["accuracy"])
    return {"values": values, "templates": _worst(tables["templates"], ("slot", "template"))}


def _rows(table: dict[tuple[str, ...], list[float]], names: Sequence[str]) -> list[dict[str, Any]]:
    return [
        dict(zip(names, key, strict=True))
        | {"stated": int(wrong + right), "missed": int(wrong), "accuracy": right / (wrong + right)}
        for key, (wrong, right) in table.items()
    ]


def _worst(table: dict[tuple[str, ...], list[float]], names: Sequence[str]) -> list[dict[str, Any]]:
    rows = _rows({key: counts for key, counts in table.items() if counts[0]}, names)
    # Smoothed, so that 0 of 1 does not outrank 1 of 500.
    rows.sort(key=lambda row: (row.get("value") == OTHER, -row["missed"] / (row["stated"] + 2)))
    return rows[:MAX_CAUSES]
