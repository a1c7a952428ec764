"""What to try after a failed trial. A hint is given only where it can help."""

import json
import re
from contextlib import suppress

from loadeval.core.conversation import BadReply, Conversation, Reply
from loadeval.core.errors import TurnError
from loadeval.messages.phrase import Phrase
from loadeval.scenario.root import Scenario
from loadeval.scenario.suite import Suite
from loadeval.targets.kinds.model.interpreter import label_in
from loadeval.targets.mapping import ReplyMapping, is_web_page
from loadeval.targets.reply.needs import Fields, main_field
from loadeval.targets.reply.reader import ReplyReader
from loadeval.targets.suggestion import MappingSearch
from loadeval.worker.trial_doubts import withheld_cookies

_REDIRECT = "Set target.url to that address, or log in under `accounts` if it is a login page."
_BY_KIND = {
    "refused": "Is the target running, and is target.url right?",
    "dns": "Is the host in target.url right?",
    "connect": "Is target.url right, and can this machine reach it?",
    "timeout": "If the target is this slow, raise target.timeout.",
    "too_large": "If its replies are this large, raise target.max_reply_bytes.",
    **dict.fromkeys(("http_301", "http_302", "http_303", "http_307", "http_308"), _REDIRECT),
    **dict.fromkeys(
        ("http_401", "http_403", "grpc_unauthenticated", "grpc_permission_denied"),
        "Check the credentials.",
    ),
    "grpc_invalid_argument": "Check that `request` has the values that the target expects.",
    "http_404": "Check the path in the url.",
    "http_405": "Check the path in the url, and the method.",
    "http_400": "Check that `request` has the shape that the target expects.",
    "http_422": "Check that `request` has the shape that the target expects.",
}
_UNKNOWN_ISSUER = re.compile("self.signed|unable to get local issuer")
_EVENT_STREAM = re.compile(r"(data|event|id|retry)?:")
# These begin JSON that is broken, or markup, or are no text at all.
_NOT_PLAIN_TEXT = re.compile(r"""\A[{\["<]|\A\w+\(\{|[\x00-\x08]""")
_CODE = re.compile(r"[A-Z]?-?\d+|true")
# No more of the mappings that would read a reply are shown, nor a longer value that one reads.
_MOST_MAPPINGS = 6
_LONGEST_VALUE = 60


def hint_for(
    error: TurnError, scenario: Scenario, suite: Suite | None, conversation: Conversation
) -> str:
    if isinstance(error, BadReply):
        if error.kind == "target_error":
            return _code_hint(str(error.detail), scenario)
        # The items of a batch have no body of their own.
        reply = error.reply if error.reply.raw or not conversation.replies else None
        fields = (error.field or main_field(suite),)
        return _mapping_hint(
            fields, scenario, suite, conversation, reply or conversation.replies[0]
        )
    if error.kind == "bad_reply" and conversation.message.texts and conversation.replies:
        reply = conversation.replies[0]
        if reply.items is None:
            return _mapping_hint((main_field(suite),), scenario, suite, conversation, reply)
    if isinstance(error.detail, Phrase) and error.detail.code == "error.not_json":
        return _not_json_hint(str(error.detail.values["reply"]).strip(), scenario, suite)
    if error.kind == "tls" and _UNKNOWN_ISSUER.search(str(error.detail)):
        return "For a private certificate authority, set target.tls.ca."
    cookies = withheld_cookies(conversation)
    return "\n".join([*map(str, cookies), _BY_KIND.get(error.kind, "")]).strip()


def missing_field_hint(
    fields: Fields, scenario: Scenario, suite: Suite | None, conversation: Conversation
) -> str:
    last = conversation.replies[-1]
    if not suite and last.done and last.ask:
        return "`done` was read as yes while the bot still asked. List its codes under words.done."
    # A bot may clear its slots as it closes.
    for reply in (last, *conversation.replies[-2:-1]):
        if hint := _mapping_hint(fields, scenario, suite, conversation, reply):
            return hint
    if _is_beside_the_intent(fields, suite) and last.intent:
        return f"To judge the intent alone, give the suite a `reply` that leaves out `{fields[0]}`."
    if scenario.target.traits.maps_its_text and "{" not in last.said():
        if fields[0] != "sensitive":
            return "The answer is plain text. Ask the model for JSON, or give it `tools`."
        line = json.dumps(label_in(last.said())[0].partition("\n")[0], ensure_ascii=False)
        return f"If {line} is a verdict, list it and the others under target.words.sensitive."
    test = ', or a test such as "!intent"' * (fields[0] == "rejected")
    return f"If the reply holds it, give its path as `reply.{fields[0]}`{test}."


def gives_only_intents(
    fields: Fields, scenario: Scenario, suite: Suite | None, conversation: Conversation
) -> bool:
    """Whether the reply was understood, and simply has nothing that could be these fields."""
    last = conversation.replies[-1]
    return (
        _is_beside_the_intent(fields, suite)
        and bool(last.intent)
        and not scenario.reply_paths(suite)
        and not _mapping_hint(fields, scenario, suite, conversation, last)
    )


def _is_beside_the_intent(fields: Fields, suite: Suite | None) -> bool:
    return suite is not None and suite.function == "intent" and "intent" not in fields


def _mapping_hint(
    fields: Fields,
    scenario: Scenario,
    suite: Suite | None,
    conversation: Conversation,
    reply: Reply,
) -> str:
    offers = MappingSearch(scenario, suite, conversation, reply).mappings_for(fields)
    place = f"the suite '{suite.name}'" if suite else "the target"
    if len(offers) <= 1:
        return "".join(f"This mapping reads it, in {place}: {offer.mapping}" for offer in offers)
    # A long value is left out whole, since a secret that is cut short cannot be masked.
    lines = [
        f"  {one.mapping}  # {one.value if len(one.value) <= _LONGEST_VALUE else '...'}"
        for one in offers
    ]
    if len(lines) > _MOST_MAPPINGS:
        lines[_MOST_MAPPINGS:] = [f"  and {len(lines) - _MOST_MAPPINGS} more"]
    choose = f"Each of these reads it, in {place}. Choose by what the target means by its keys:"
    return "\n".join([choose, *lines])


def _code_hint(code: str, scenario: Scenario) -> str:
    if "error" in scenario.target.words or not _CODE.fullmatch(code):
        return ""
    words = f"{{error: {{means_no: [{json.dumps(code)}]}}}}"
    return f"If that code means success, say so in the target: words: {words}"


def _not_json_hint(body: str, scenario: Scenario, suite: Suite | None) -> str:
    if is_web_page(body):
        return "That is a web page. Is target.url the API's address, and is a login needed?"
    with suppress(ValueError, RecursionError):
        json.loads(body)  # Python's own parser allows these, and so its encoder writes them.
        return "JSON allows no NaN or Infinity, nor half of a pair such as \\ud83d\\ude00."
    if not scenario.target.traits.takes_plain_text or (suite and suite.batch > 1):
        return ""
    if _EVENT_STREAM.match(body):
        return "Those are server-sent events, which target.stream reads."
    if _NOT_PLAIN_TEXT.search(body):
        return ""
    field = main_field(suite)
    reply = ReplyMapping({field: "@"}, reader=ReplyReader(scenario, suite)).read(body.encode(), 0)
    return "" if reply.failure() else f'If that is the answer, set reply: {{{field}: "@"}}.'
