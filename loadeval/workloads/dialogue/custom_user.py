"""The `custom` user type: a language model, or the scenario's own function, gives each message."""

from collections.abc import Callable, Mapping, Sequence

from loadeval.core.conversation import DIALOGUES, Conversation, Message, Reply
from loadeval.core.errors import InputError
from loadeval.core.matching import Words
from loadeval.core.patterns import UNJUDGED
from loadeval.core.window import Window
from loadeval.scenario.dialogues import Dialogues
from loadeval.scenario.hooks import load_hook
from loadeval.scenario.model import ModelUser
from loadeval.scenario.root import Scenario
from loadeval.workloads.base import ScriptGenerator
from loadeval.workloads.dialogue.model_user import UserModel
from loadeval.workloads.dialogue.task import Dialogue
from loadeval.workloads.dialogue.wording import Statement, Utterance, message_of
from loadeval.workloads.hooks import HookCaller, HookError

# It fills in a reply by the patterns. Where a rule ends the dialogue, it gives the outcome.
ReadText = Callable[[Reply, Conversation, int], Utterance | str | None]


class CustomUser:
    def __init__(
        self, scenario: Scenario, slots: Sequence[str], rows: Sequence[Mapping[str, str]]
    ) -> None:
        section = scenario.dialogues
        assert section
        user = section.user
        self._function = load_hook(user, scenario.folder) if isinstance(user, str) else None
        self._model = UserModel(user, slots, rows) if isinstance(user, ModelUser) else None
        self._caller = HookCaller(scenario)
        self._max_turns = section.max_turns
        # A model writes its own first message, unless the scenario has an opening.
        self._has_opening = section.opening != Dialogues(tasks="").opening
        self._is_judged = DIALOGUES not in scenario.unjudged
        self._off_task = 0

    def script(self, conversation: Conversation, read_text: ReadText, draw: int) -> ScriptGenerator:
        dialogue: Dialogue = conversation.item
        conversation.needs_slots = True
        has_finished = False

        async def next_message() -> Message | None:
            nonlocal has_finished
            try:
                text, has_finished = await self._decide(conversation)
            except HookError as error:
                # One that fails in the trial is most likely wrong, so the load does not begin.
                failure = InputError if conversation.trial else HookError
                raise failure(f"dialogues.user {error}") from error.__cause__
            if has_finished and not text:
                self._review(conversation, chose_to_end=True)
                return None
            dialogue.said.append(_utterance(text, dialogue.task.pairs))
            return dialogue.said[-1].message

        for turn in range(self._max_turns):
            if turn == 0 and self._model and self._has_opening:
                openings = dialogue.task.openings
                opening = openings[draw % len(openings)].utterance(
                    conversation, dialogue.task.pairs
                )
                dialogue.said.append(opening)
                reply = yield opening.message
            else:
                reply = yield next_message()
            # The user chooses every message, so only a rule that ends the dialogue counts.
            if isinstance(ruled := read_text(reply, conversation, draw), str):
                conversation.outcome = ruled
                break
            if reply.done or has_finished:
                break
        else:
            conversation.outcome = "max_turns"
        self._review(conversation, chose_to_end=has_finished)
        yield None

    def drain(self, window: Window) -> None:
        self._caller.drain_user_time(window)
        if self._off_task:
            window.count("users_off_task", (), self._off_task)
            self._off_task = 0

    async def close(self) -> None:
        if self._model:
            await self._model.close()

    async def _decide(self, conversation: Conversation) -> tuple[str, bool]:
        """The next message, if there is one, and whether the user has then finished."""
        try:
            if self._model:
                return await self._model.ask(conversation)
            assert self._function
            text = await self._caller.call(self._function, *_task_and_history(conversation))
        except HookError as error:
            raise HookError(f"failed: {error}") from error.__cause__
        if text is None and conversation.messages:
            return "", True
        if not isinstance(text, str):
            raise HookError(f"must return text, or None to stop; got {type(text).__name__}")
        return text, False

    def _review(self, conversation: Conversation, chose_to_end: bool) -> None:
        """A dialogue in which a model left its task says nothing of the bot, right or wrong."""
        counts = self._is_judged and conversation.outcome != UNJUDGED
        if counts and self._model and self._model.left_task(conversation, chose_to_end):
            conversation.outcome = UNJUDGED
            self._off_task += not conversation.trial


def _task_and_history(conversation: Conversation) -> tuple[object, object]:
    marker = {"marker": conversation.marker} if conversation.marker else {}
    return {**conversation.task, **marker}, [
        {"user": message.text, **reply.as_sent(), "text": reply.said()}
        for message, reply in zip(conversation.messages, conversation.replies, strict=True)
    ]


def _utterance(text: str, pairs: Mapping[str, str]) -> Utterance:
    """No template says which pairs the message states, so their values are looked for in it."""
    words = Words(text)
    stated = [Statement(slot, value, "custom") for slot, value in pairs.items() if value in words]
    return Utterance(message_of(text), tuple(stated))
