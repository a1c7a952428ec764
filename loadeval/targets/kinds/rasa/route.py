"""Builds one workload's requests to Rasa."""

from urllib.parse import quote

from loadeval.core.conversation import Reply
from loadeval.core.errors import InputError
from loadeval.scenario.chat import RasaTarget
from loadeval.targets.kinds.route import RouteSpec
from loadeval.targets.mapping import ReplyMapping
from loadeval.targets.transport.request import Endpoint

_WEBHOOK = "/webhooks/rest/webhook"
# Suites of these functions test the language model alone, and so go to /model/parse.
_PARSED_FUNCTIONS = ("intent", "entities", "rejection", "sensitive")


class RasaRoute:
    """A route that only parses has no tracker or domain to ask for."""

    def __init__(self, target: RasaTarget, spec: RouteSpec) -> None:
        suite = spec.suite
        token = f"token={quote(target.token, safe='{}')}" if target.token else ""

        def endpoint(method: str, path: str, *query: str) -> Endpoint:
            url = spec.url_below(target.url, path, _WEBHOOK, "&".join(filter(None, query)))
            return spec.endpoint(method, url, target.headers)

        self.only_parses = bool(suite and suite.function in _PARSED_FUNCTIONS)
        if suite and self.only_parses:
            if not target.api:
                raise InputError(f"{spec.place}: function {suite.function} needs Rasa's API")
            self.turn = endpoint("POST", "/model/parse", token)
            # The target's own `request` and `reply` describe the webhook, so they do not apply.
            request = {"text": "{text}"} | (spec.added_keys() if suite.request else {})
            paths = suite.reply
        else:
            self.turn = endpoint("POST", _WEBHOOK)
            request = {"sender": "{session}", "message": "{text}"} | spec.added_keys()
            paths = spec.reply_paths or target.reply
            tracker = f"/conversations/{request['sender']}/tracker"
            self.tracker_state = endpoint("GET", tracker, "include_events=NONE", token)
            self.tracker_events = endpoint("GET", tracker, "include_events=ALL", token)
            self.domain = endpoint("GET", "/domain", token)
        self.body = spec.body(request)
        self.reader = spec.reader
        self.mapping = ReplyMapping(paths, reader=spec.reader) if paths else None
        self._mapped_fields = list(paths or ())

    def apply_mapping(self, reply: Reply) -> None:
        """The scenario's own paths replace what was read."""
        if self.mapping:
            mapped = self.mapping.read(reply.raw, 0)
            for name in self._mapped_fields:
                setattr(reply, name, getattr(mapped, name))
            own = (one for one in reply.unread if one.field not in self._mapped_fields)
            reply.unread = (*own, *mapped.unread)
            reply.respelt = (reply.respelt or {}) | (mapped.respelt or {})
