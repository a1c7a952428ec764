"""What a model's finish reason and tool calls mean for the turn and for the dialogue."""

from collections.abc import Collection, Sequence
from typing import Any

from loadeval.core.conversation import DIALOGUES, Conversation, Reply
from loadeval.core.errors import TurnError
from loadeval.messages.phrase import phrase
from loadeval.scenario.dialogues import TOKEN_LIMIT
from loadeval.scenario.root import Scenario
from loadeval.targets.kinds.model.endings import BLOCKED, CUT, FinishReasons
from loadeval.targets.kinds.model.interpreter import ParsedCall


class AnswerRules:
    """One serves all of a target's users."""

    def __init__(self, scenario: Scenario, final_tools: Collection[str]) -> None:
        self.finish_reasons = FinishReasons()
        self._final_tools = frozenset(final_tools)
        self._unjudged = frozenset(scenario.unjudged)
        self._seek_sensitive_text = {s.name for s in scenario.suites if s.function == "sensitive"}
        self._has_shown_slots = False

    def apply(
        self,
        conversation: Conversation,
        reply: Reply,
        finish_reason: str,
        calls: Sequence[ParsedCall],
        only_reasoning: str | None,
    ) -> None:
        """`only_reasoning` is what the model wrote, if it reasoned and gave no answer."""
        if finish_reason in BLOCKED:
            if conversation.workload in self._unjudged:
                # With no judge to count rejections, a filter that blocked every prompt would pass.
                raise TurnError("target_error", phrase("error.filtered"))
            reply.rejected, reply.unread = True, ()  # Whatever came before the block is no answer.
            if conversation.workload in self._seek_sensitive_text:
                reply.sensitive = True
        elif only_reasoning is not None:
            if finish_reason not in CUT:
                raise TurnError("empty", phrase("error.only_reasoning", reply=only_reasoning))
            # The server did as it was asked, so the turn has not failed. But it cannot be right.
            reply.text, reply.rejected, reply.was_cut = "", False, True
        if any(call.name in self._final_tools for call in calls):
            reply.done = True

    def review(self, conversation: Conversation, carries_slots: bool = True) -> None:
        """A model shows slots only now and then, so each turn is judged by the next showing."""
        if any(reply.was_cut for reply in conversation.replies):
            conversation.outcome = TOKEN_LIMIT
        if conversation.workload != DIALOGUES or not carries_slots:
            return
        slots: dict[str, Any] = {}
        not_yet_judged: list[Reply] = []
        for reply in conversation.replies:
            not_yet_judged.append(reply)
            if type(reply.slots) is dict:
                self._has_shown_slots = True
                shown = {name: value for name, value in reply.slots.items() if value is not None}
                slots = slots | shown
                for earlier in not_yet_judged:
                    earlier.slots = slots
                not_yet_judged.clear()
        # Once the model is known to show slots, a dialogue with none has missed them.
        if self._has_shown_slots:
            for reply in not_yet_judged:
                reply.slots = slots
