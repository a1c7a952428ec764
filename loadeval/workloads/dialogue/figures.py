"""The patent's figures and ours, from a window's counts. docs/reference/method.md defines each."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated

from msgspec import Struct, structs

from loadeval.core.conversation import DIALOGUES
from loadeval.core.figures import Count, Meaning, Share, Times, times_of
from loadeval.core.window import Window, ratio
from loadeval.scenario.dialogues import NO_BUTTON, OUTCOMES, UNFINISHED, Dialogues
from loadeval.workloads.dialogue.causes import Causes, find_causes
from loadeval.workloads.dialogue.tally import shows_slots_by_turn


class UserTypeFigures(Struct, kw_only=True):
    ended: Count
    cut_off: Count
    mean_length: float | None
    completion_rate: Annotated[Share, Meaning.OMITS_CUT_OFF, Meaning.USER_SIDE_ONLY]
    success_rate: Annotated[Share, Meaning.OMITS_CUT_OFF]
    slot_accuracy: dict[str, Share]
    first_try_accuracy: dict[str, Share]
    system_accuracy: float | None  # The patent adds the slots' accuracies up, so it can pass 1.
    mean_slot_accuracy: Share
    outcomes: dict[str, Count]


class DialogueFigures(UserTypeFigures, kw_only=True):
    """The figures of all user types together, and of each."""

    unobserved_statements: Count
    by_user_type: dict[str, UserTypeFigures]
    latency: Annotated[Times, Meaning.TIMED]
    causes: Annotated[Causes, Meaning.WHOLE_RUN_ONLY]


def dialogue_figures(
    window: Window, spec: Dialogues, slots: Sequence[str], whole: Window | None = None
) -> DialogueFigures:
    # Every outcome that can come is listed, so that a gate on one which never came finds 0.
    whole = whole or window
    from_rules = [rule.end or NO_BUTTON for rule in spec.rules if rule.end or rule.pick is not None]
    outcomes = (*OUTCOMES, *UNFINISHED, *from_rules)
    is_judged = spec.judge != "none"
    return DialogueFigures(
        **structs.asdict(_of_user_type(window, whole, None, slots, outcomes, is_judged)),
        unobserved_statements=int(window.total("unobserved_statements")),
        by_user_type={
            name: _of_user_type(window, whole, name, slots, outcomes, is_judged)
            for name in spec.user_types
        },
        latency=times_of(window.histogram("latency", DIALOGUES)),
        causes=find_causes(window) if shows_slots_by_turn(whole) else Causes([], []),
    )


def successes(window: Window, whole: Window, user_type: str | None = None) -> tuple[float, float]:
    """How many dialogues succeeded, and out of how many. Both are 0 if success cannot be seen.

    What the bot is able to show is told from the `whole` run, of which `window` is a part. Once it
    has shown that it can, a dialogue in which it showed nothing counts against it.
    """
    if not _shows_success(whole):
        return 0, 0
    outcomes = Counter(window.by("dialogues", 1, user_type))
    succeeded = float(outcomes["success"])
    ended = outcomes.total() - outcomes["cut_off"] - outcomes["not_judged"]
    if whole.total("closed_with_slots"):
        # This bot keeps its slots when it succeeds. So an empty closing reply is a loss, and not
        # a form that was cleared.
        succeeded -= window.total("dialogues_assumed", user_type)
    elif never_said_done(whole):
        # Its `done` flag may mean nothing at all. The verdict says so.
        succeeded += outcomes["not_done"]
    return succeeded, ended


def _shows_success(whole: Window) -> bool:
    if whole.total("judge", DIALOGUES):
        return True
    if not (whole.total("slots_shown") or whole.total("untimed_requests", "verify")):
        return False
    outcomes = whole.by("dialogues", 1)
    # A failed turn is wrong whatever the bot can show, so it is no sign that anything was judged.
    return "finished" not in outcomes or bool(
        outcomes.keys() - {"finished", "failed_turn", "cut_off"}
    )


def never_said_done(window: Window) -> bool:
    outcomes = window.by("dialogues", 1)
    return "not_done" in outcomes and "success" not in outcomes


def _of_user_type(
    window: Window,
    whole: Window,
    user_type: str | None,
    slots: Sequence[str],
    possible: Sequence[str],
    is_judged: bool,
) -> UserTypeFigures:
    outcomes = dict.fromkeys(possible, 0)
    outcomes |= {name: int(count) for name, count in window.by("dialogues", 1, user_type).items()}
    ended = sum(outcomes.values()) - outcomes["cut_off"]
    by_slot = _slot_accuracy(window, whole, user_type, slots, attempt=None)
    known = [share for share in by_slot.values() if share is not None]
    return UserTypeFigures(
        ended=ended,
        cut_off=outcomes["cut_off"],
        mean_length=ratio(window.total("dialogue_messages", user_type), ended),
        completion_rate=ratio(window.total("dialogues_complete", user_type), ended),
        success_rate=ratio(*successes(window, whole, user_type)) if is_judged else None,
        slot_accuracy=by_slot,
        first_try_accuracy=_slot_accuracy(window, whole, user_type, slots, attempt="first"),
        system_accuracy=sum(known) if known else None,
        mean_slot_accuracy=ratio(sum(known), len(known)),
        outcomes=outcomes,
    )


def _slot_accuracy(
    window: Window, whole: Window, user_type: str | None, slots: Sequence[str], attempt: str | None
) -> dict[str, float | None]:
    if not shows_slots_by_turn(whole):
        return dict.fromkeys(slots)
    stated = window.by("slot_checks", 1, user_type, None, attempt)
    right = window.by("slot_checks", 1, user_type, None, attempt, "right")
    return {slot: ratio(right.get(slot, 0), stated.get(slot, 0)) for slot in slots}
