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
_DONE_WHILE_ASKING = (
    "`done` was read as yes while the bot still asked. List its codes under words.done."
)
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


class Hints:
    """Hints from one conversation of the trial. The dialogues have no `suite`."""

    def __init__(self, scenario: Scenario, suite: Suite | None, conversation: Conversation) -> None:
        self._scenario, self._suite, self._conversation = scenario, suite, conversation
        self._main_field = main_field(suite)

    def for_error(self, error: TurnError) -> str:
        conversation, replies = self._conversation, self._conversation.replies
        if isinstance(error, BadReply):
            if error.kind == "target_error":
                return self._for_code(str(error.detail))
            # The items of a batch have no body of their own.
            reply = error.reply if error.reply.raw or not replies else replies[0]
            return self._mappings((error.field or self._main_field,), reply)
        is_bad_batch = error.kind == "bad_reply" and conversation.message.texts
        if is_bad_batch and replies and replies[0].items is None:
            return self._mappings((self._main_field,), replies[0])
        if isinstance(error.detail, Phrase) and error.detail.code == "error.not_json":
            return self._for_other_than_json(str(error.detail.values["reply"]).strip())
        if error.kind == "tls" and _UNKNOWN_ISSUER.search(str(error.detail)):
            return "For a private certificate authority, set target.tls.ca."
        cookies = withheld_cookies(conversation)
        return "\n".join([*map(str, cookies), _BY_KIND.get(error.kind, "")]).strip()

    def for_missing(self, fields: Fields) -> str:
        *earlier, last = self._conversation.replies
        field = fields[0]
        if not self._suite and last.done and last.ask:
            return _DONE_WHILE_ASKING
        # A bot may clear its slots as it closes.
        for reply in (last, *earlier[-1:]):
            if hint := self._mappings(fields, reply):
                return hint
        if self._is_beside_the_intent(fields) and last.intent:
            return f"To judge the intent alone, give the suite a `reply` that leaves out `{field}`."
        if self._scenario.target.traits.maps_its_text and "{" not in last.said():
            if field != "sensitive":
                return "The answer is plain text. Ask the model for JSON, or give it `tools`."
            line = json.dumps(label_in(last.said())[0].partition("\n")[0], ensure_ascii=False)
            return f"If {line} is a verdict, list it and the others under target.words.sensitive."
        test = ', or a test such as "!intent"' if field == "rejected" else ""
        return f"If the reply holds it, give its path as `reply.{field}`{test}."

    def gives_only_intents(self, fields: Fields) -> bool:
        """Whether the reply was understood, and simply has nothing that could be these fields."""
        last = self._conversation.replies[-1]
        return (
            self._is_beside_the_intent(fields)
            and bool(last.intent)
            and not self._scenario.reply_paths(self._suite)
            and not self._mappings(fields, last)
        )

    def _is_beside_the_intent(self, fields: Fields) -> bool:
        return (
            self._suite is not None and self._suite.function == "intent" and "intent" not in fields
        )

    def _mappings(self, fields: Fields, reply: Reply) -> str:
        search = MappingSearch(self._scenario, self._suite, self._conversation, reply)
        offers = search.mappings_for(fields)
        place = f"the suite '{self._suite.name}'" if self._suite else "the target"
        if len(offers) <= 1:
            return f"This mapping reads it, in {place}: {offers[0].mapping}" if offers else ""
        # A long value is left out whole, since a secret that is cut short cannot be masked.
        lines = [
            f"  {one.mapping}  # {one.value if len(one.value) <= _LONGEST_VALUE else '...'}"
            for one in offers
        ]
        if len(lines) > _MOST_MAPPINGS:
            lines[_MOST_MAPPINGS:] = [f"  and {len(lines) - _MOST_MAPPINGS} more"]
        choose = f"Each of these reads it, in {place}. Choose by what the target means by its keys:"
        return "\n".join([choose, *lines])

    def _for_code(self, code: str) -> str:
        if "error" in self._scenario.target.words or not _CODE.fullmatch(code):
            return ""
        words = f"{{error: {{means_no: [{json.dumps(code)}]}}}}"
        return f"If that code means success, say so in the target: words: {words}"

    def _for_other_than_json(self, body: str) -> str:
        scenario, suite, field = self._scenario, self._suite, self._main_field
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
        mapping = ReplyMapping({field: "@"}, reader=ReplyReader(scenario, suite))
        if mapping.read(body.encode(), 0).failure():
            return ""
        return f'If that is the answer, set reply: {{{field}: "@"}}.'
