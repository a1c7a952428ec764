"""What the trial's replies show of a scenario that reads them, but may read them wrongly."""

from collections.abc import Iterator, Sequence
from typing import Any

from loadeval.core.conversation import Conversation
from loadeval.core.cookies import SECURE
from loadeval.core.errors import LOGGED_OUT
from loadeval.messages.phrase import Phrase, phrase
from loadeval.scenario.placeholders import placeholders_in
from loadeval.scenario.root import Scenario
from loadeval.scenario.suite import Suite
from loadeval.scenario.target import HttpTarget, NetworkTarget
from loadeval.targets.mapping import ITEMS_PATH
from loadeval.targets.path import compared_paths, compile_path, json_in
from loadeval.targets.reply.values import listed

# Any placeholder but these may tell the target which conversation a turn belongs to.
_OF_ONE_TURN = {"text", "text2", "texts", "message", "turn", "uuid", "reply"}


def misread_flag(scenario: Scenario, suite: Suite | None, held: Sequence[Conversation]) -> str:
    """Why a flag would say yes where the target does not, or "" if nothing shows that."""
    paths = scenario.reply_paths(suite) or {}
    documents = _documents(paths, held)
    replies = [one for each in held for reply in each.replies for one in reply.items or [reply]]
    for field, key in _missing_keys(paths, documents):
        if "!=" in paths[field] and all(getattr(reply, field) is True for reply in replies):
            return f"no reply has `{key}`, so the test in reply.{field} would always hold"
    if not paths and suite and suite.function == "sensitive" and not suite.judge:
        for one in (document for document in documents if isinstance(document, dict)):
            if {"label", "score"} <= one.keys() and "sensitive" not in one:
                return (
                    "`score` may be the text's sensitivity, or only the confidence in its `label`. "
                    "Set reply: {score: score}, or reply: {sensitive: label}"
                )
    return ""


def notes_on(
    scenario: Scenario, suite: Suite | None, held: Sequence[Conversation]
) -> Iterator[Phrase]:
    paths = scenario.reply_paths(suite) or {}
    for field, key in _missing_keys(paths, _documents(paths, held)):
        yield phrase("trial.path_never_found", field=field, key=key)
    target = scenario.target
    for conversation in held:
        yield from withheld_cookies(conversation)
        if isinstance(target, HttpTarget) and _turns_are_unlinked(target, suite, conversation):
            yield phrase("trial.no_session", workload=conversation.workload)
        if conversation.charset and isinstance(target, NetworkTarget) and not target.encoding:
            yield phrase("trial.charset", charset=conversation.charset)


def _turns_are_unlinked(target: HttpTarget, suite: Suite | None, held: Conversation) -> bool:
    request = target.request if suite is None or suite.request is None else suite.request
    sent = target.in_full(request)
    return (
        len(held.messages) > 1
        and sent.request is not None  # The default request has the session.
        and _OF_ONE_TURN.issuperset(placeholders_in((sent, suite and suite.url)))
        and not any(held.cookies or ())
    )


def withheld_cookies(conversation: Conversation) -> Iterator[Phrase]:
    """A cookie for another path or host is usual, and matters only if the target then objects."""
    is_logged_out = conversation.error and conversation.error.kind in LOGGED_OUT
    for name, cause in conversation.cookies.withheld.items() if conversation.cookies else ():
        if cause == SECURE:
            yield phrase("trial.secure_cookie", name=name)
        elif is_logged_out:
            yield phrase("trial.cookie_withheld", name=name, cause=cause)


def _missing_keys(paths: dict[str, str], documents: list[Any]) -> Iterator[tuple[str, str]]:
    """A test or `error` gives an answer even where its path leads nowhere."""
    for field, path in paths.items() if documents else ():
        reads = compared_paths(path)
        # Most targets that call it `error` send that key only with an error.
        if field == "error" and not reads and not path.startswith("error"):
            reads = [(path, compile_path(path))]
        for key, read in reads:
            # An event's name is read as a key, and is not in its JSON.
            if key not in ("event", "error") and all(
                read(document) is None for document in documents
            ):
                yield field, key


def _documents(paths: dict[str, str], held: Sequence[Conversation]) -> list[Any]:
    """The JSON that the paths were followed in: each body, and its events or its items."""
    documents = []
    items = compile_path(paths.get("items", ITEMS_PATH))
    for reply in (reply for conversation in held for reply in conversation.replies):
        text = reply.raw.decode(errors="replace")
        documents.append(json_in(reply.said()))  # A model's paths lead into its answer.
        for document in [whole] if (whole := json_in(text)) else map(json_in, text.splitlines()):
            documents += [document, *listed(items(document) if reply.items else None)]
    return [document for document in documents if document is not None]
