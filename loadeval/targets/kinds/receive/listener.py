"""The server to which a bot posts its replies. Each worker has its own."""

import errno
import secrets
from time import perf_counter_ns

from aiohttp import web

from loadeval.core.addresses import Address
from loadeval.core.conversation import excerpt
from loadeval.core.errors import InputError, TurnError
from loadeval.core.log import log
from loadeval.core.meter import Meter
from loadeval.core.template import as_text
from loadeval.messages.phrase import Phrase, phrase
from loadeval.scenario.receive import HIGHEST_PORT, Receive
from loadeval.targets.kinds.receive.inbox import Inbox
from loadeval.targets.mapping import parse_json
from loadeval.targets.path import compile_optional_path
from loadeval.targets.transport.errors import too_large

# Workers take the free ports from `listen` upwards. A run has no more workers than this.
_PORTS_TO_TRY = 1024
# A bot may open a connection for each reply, and all users' replies may come together.
_BACKLOG = 4096
_TOKEN_BYTES = 12
_EVERY_ADDRESS = ("0.0.0.0", "::")


class Listener:
    def __init__(self, keys: Receive, max_bytes: int, meter: Meter, tells_url: bool) -> None:
        """`tells_url` says that requests hold {callback}, so that any port will do."""
        self._host, self._port = keys.listening_address()
        if not tells_url and not (keys.session and self._port):
            raise InputError(
                "target.receive: put {callback} in the request, to tell the bot where to reply;"
                " or, if it has a fixed address for that, give its port and `session`"
            )
        if tells_url and self._host in _EVERY_ADDRESS:
            raise InputError(
                f"target.receive.listen: {self._host} cannot stand in {{callback}}; give the"
                " address at which the bot reaches this host"
            )
        self.url = ""
        self.last_refusal: Phrase | None = None  # The trial shows this, if no reply comes.
        self._session_in = compile_optional_path(keys.session)
        self._max_bytes, self._meter, self._tells_url = max_bytes, meter, tells_url
        self._inboxes: dict[str, Inbox] = {}
        application = web.Application(client_max_size=max_bytes + 1)
        application.router.add_route("*", "/{path:.*}", self._answer)
        self._runner = web.AppRunner(application, access_log=None, logger=log, shutdown_timeout=0.1)

    async def start(self) -> None:
        await self._runner.setup()
        tries = _PORTS_TO_TRY if self._tells_url and self._port else 1
        ports = range(self._port, min(self._port + tries, HIGHEST_PORT + 1))
        for port in ports:
            try:
                await web.TCPSite(self._runner, self._host, port, backlog=_BACKLOG).start()
                break
            except OSError as error:
                if error.errno != errno.EADDRINUSE or port == ports[-1]:
                    place = f"port {self._port} of {self._host}"
                    raise InputError(f"target.receive: cannot listen on {place}: {error}") from None
        self.url = f"http://{Address(self._host, self._runner.addresses[0][1])}"

    async def stop(self) -> None:
        await self._runner.cleanup()

    def admit(self, session: str, inbox: Inbox) -> tuple[str, str]:
        """Accepts callbacks for the session. Returns the key to `dismiss`, and its {callback}."""
        key = session if self._session_in else secrets.token_hex(_TOKEN_BYTES)
        self._inboxes[key] = inbox
        return key, self.url if self._session_in else f"{self.url}/{key}"

    def dismiss(self, key: str) -> None:
        self._inboxes.pop(key, None)

    async def _answer(self, request: web.Request) -> web.Response:
        if request.method not in ("POST", "PUT"):
            raise web.HTTPMethodNotAllowed(request.method, ("POST", "PUT"))
        inbox, key = None, request.match_info["path"].partition("/")[0]
        if not self._session_in and not (inbox := self._inboxes.get(key)):
            return self._refuse(404, phrase("error.callback_path"))
        try:
            body = await self._read(request)
            now_ns = perf_counter_ns()
            document = parse_json(body)
        except TurnError as error:
            if inbox:
                inbox.framing.end(error)
            return self._refuse(413 if error.kind == "too_large" else 400, error.as_phrase())
        if self._session_in:
            inbox = self._inboxes.get(as_text(self._session_in(document)))
        if not inbox:
            return self._refuse(404, phrase("error.callback_session", reply=excerpt(body)))
        inbox.deliver(inbox.messages_in(document), now_ns)
        return web.json_response({})

    async def _read(self, request: web.Request) -> bytes:
        try:
            body = await request.read()
        except web.HTTPRequestEntityTooLarge:
            raise too_large(self._max_bytes) from None
        except (OSError, web.RequestPayloadError):
            raise TurnError("closed", phrase("error.callback_cut")) from None
        self._meter.received_bytes += len(body)
        return body

    def _refuse(self, status: int, cause: Phrase) -> web.Response:
        self.last_refusal = cause
        self._meter.window.count("refused_callbacks")
        return web.Response(status=status)
