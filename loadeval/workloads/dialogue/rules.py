"""Reply rules: what the user says when a reply's text matches a pattern."""

from collections.abc import Callable, Sequence

from loadeval.core.conversation import Conversation, Reply
from loadeval.core.matching import Matcher, Words, slot_value
from loadeval.core.patterns import Match, UserPattern
from loadeval.core.spelling import usual_spelling
from loadeval.core.template import Placeholders
from loadeval.scenario.dialogues import NO_BUTTON, Rule
from loadeval.workloads.dialogue.slots import last_value
from loadeval.workloads.dialogue.task import Task
from loadeval.workloads.dialogue.wording import Template, Utterance, joined, message_of


class ReplyRule:
    def __init__(
        self, rule: Rule, index: int, placeholders: Placeholders, matcher: Matcher
    ) -> None:
        self.when = UserPattern.for_dialogues(rule.when, f"dialogues.rules[{index}].when")
        self.ends = rule.end is not None
        self._rule, self._matcher = rule, matcher
        text = rule.say or rule.pick or rule.confirm or ""
        self._template = Template(text, placeholders, "rules")

    def answer(
        self,
        found: Match,
        conversation: Conversation,
        task: Task,
        state_pair: Callable[[str], Utterance],
    ) -> Utterance | str:
        """What the user says next, or the outcome that ends the dialogue."""
        rule, replies = self._rule, conversation.replies
        utterance = self._template.utterance(conversation, task.pairs)
        if rule.pick is not None:
            payload = _payload_of(replies[-1].buttons, utterance.message.text)
            if payload is None:
                return NO_BUTTON
            return Utterance(message_of(payload), utterance.statements)
        if rule.confirm is not None and (wrong := self._misheard(found, replies, task)):
            denial = Utterance(message_of(rule.deny))
            return joined([denial, *map(state_pair, wrong)])
        return rule.end or utterance

    def _misheard(self, found: Match, replies: Sequence[Reply], task: Task) -> list[str]:
        """The slots that the system has wrong as it asks for confirmation.

        That is read from the pattern's named groups, or else from the slots shown, or else by
        looking for each value in the text.
        """
        if groups := found.groupdict():
            captured = {slot: slot_value(groups, slot) for slot in task.pairs}
            held = {slot: value for slot, value in captured.items() if value is not None}
        elif any(reply.slots for reply in replies):
            held = {slot: last_value(replies, slot) for slot in task.pairs}
        else:
            words = Words(found.string)
            return [slot for slot, value in task.pairs.items() if value not in words]
        return [slot for slot in held if not self._matcher.same(held[slot], task.pairs[slot])]


def _payload_of(buttons: list[dict[str, str]] | None, wanted: str) -> str | None:
    """An exact title beats a partial one."""
    partial_match, spelling = None, usual_spelling(wanted)
    for button in buttons or ():
        title = button["title"]
        payload = button.get("payload") or title
        if usual_spelling(title) == spelling:
            return payload
        if partial_match is None and wanted and wanted in Words(title):
            partial_match = payload
    return partial_match
