"""Findings about a user that a model plays. None of them is the target's fault."""

from collections.abc import Iterator, Sequence

from loadeval.analysis.figures import Figures
from loadeval.analysis.gates import GateResult
from loadeval.analysis.lost_conversations import MAX_LOST_SHARE, could_decide
from loadeval.analysis.run import Run
from loadeval.analysis.tester import MAX_LAG_MS
from loadeval.analysis.verdict import Finding, Part, Status, finding
from loadeval.core.conversation import DIALOGUES
from loadeval.core.window import ratio
from loadeval.messages.phrase import phrase
from loadeval.scenario.model import ModelUser

# A run that applied less of its load than the rest has not shown what it set out to.
_MOST_HELD_BACK = 0.1


def held_back_share(run: Run) -> float | None:
    """The share of the planned load that was not applied, since users were waiting for a model.

    At a fixed rate, it also counts the arrivals that a user's own function held back.
    """
    load, dialogues, total = run.scenario.load, run.scenario.dialogues, run.total
    if not (dialogues and dialogues.user and run.manifest.planned_s):
        return None
    if load.rate:
        share = ratio(total.total("arrivals_held_back"), total.planned_load_s * load.rate)
    elif isinstance(dialogues.user, ModelUser):
        share = ratio(total.total("hook_s"), total.planned_load_s * load.users)
    else:
        return None
    return share and min(share, 1.0)


def load_held_back(run: Run) -> Iterator[Finding]:
    """With this finding, no part can pass."""
    share, total = held_back_share(run) or 0, run.total
    if share <= _MOST_HELD_BACK:
        return
    if run.scenario.load.rate:
        yield finding(Part.UP, Status.INCONCLUSIVE, phrase("user_model.rate_short", share=share))
        return
    each_s = total.total("hook_s") / max(total.total("turns"), 1)
    # A model that is as quick as the tester's own jitter only shows beside a bot that is quicker.
    if 1000 * each_s > MAX_LAG_MS:
        text = phrase("user_model.held_back", share=share, each=each_s)
        yield finding(Part.UP, Status.INCONCLUSIVE, text)


def off_task_findings(run: Run, figures: Figures, gates: Sequence[GateResult]) -> Iterator[Finding]:
    """A bot that goes wrong may be what led the user astray, so those left out could decide."""
    if lost := run.total.total("users_off_task"):
        ended = figures.ended().get(DIALOGUES, 0)
        decides = could_decide(lost, ended, (DIALOGUES,), gates, MAX_LOST_SHARE)
        status = Status.INCONCLUSIVE if decides else Status.NOTE
        yield finding(Part.RIGHT, status, phrase("user_model.off_task", count=lost))
