"""The keys that describe a streamed reply, and the messages of {history}."""

from typing import Annotated, Any, Literal

from loadeval.scenario.base import Role, Section
from loadeval.scenario.expressions import JmesPath
from loadeval.scenario.placeholders import placeholders_in


class EventStream(Section):
    """JMESPath into each event. A key that is None takes its default, or a named kind's value."""

    format: Literal["sse", "ndjson", "text"] | None = None
    text: JmesPath | None = None
    cumulative: bool | None = None  # Each text holds all that came before it.
    replace: JmesPath | None = None  # This text takes the place of all before it in its part.
    part: JmesPath | None = None  # It names the message that a text belongs to.
    ignore_part: JmesPath | None = None  # Such an event's part is not the answer.
    whole: JmesPath | None = None  # This is the answer, if no other text comes.
    reasoning: JmesPath | None = None
    end: JmesPath | None = None
    unfinished: JmesPath | None = None  # Such an event undoes an earlier `end` and `whole`.
    error: JmesPath | None = None
    add_tokens: bool | None = None  # The events' token counts are parts, and not running totals.


class History(Section):
    """How each message is written in {history}."""

    user: Annotated[Any, Role.SENT] = None
    bot: Annotated[Any, Role.SENT] = None

    def __post_init__(self) -> None:
        if {"history", "earlier"} & set(placeholders_in(self)):
            raise ValueError("a message cannot hold the history")
        if {"text", "message"} & set(placeholders_in(self.bot)):
            raise ValueError("bot: the bot's text is {reply}")
