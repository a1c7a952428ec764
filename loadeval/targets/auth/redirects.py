"""Follows a login's redirects as a browser would, to collect the cookies that each one sets."""

import re
from string import punctuation
from urllib.parse import quote, urljoin, urlsplit

from loadeval.core.conversation import Conversation
from loadeval.core.errors import TurnError
from loadeval.messages.phrase import Phrase, phrase
from loadeval.scenario.root import Scenario
from loadeval.scenario.target import check_url
from loadeval.targets.transport.http import UserConnections
from loadeval.targets.transport.request import Request, origin_of, request_of, usual_headers
from loadeval.targets.transport.response import Head, Response, without_secrets

# Single sign-on takes a handful. More than this is a loop.
MAX_REDIRECTS = 10
# These ask for the same request again. After any other redirect, a browser sends a bare GET.
_REPEAT_REQUEST = (307, 308)
# With these a server says that it has done as it was asked, and names a page to show next.
SEE_OTHER_PAGE = (302, 303)
# A form may be posted to another path than its own, so a page with such a name is one too.
_LOGIN_PAGE = re.compile(r"/(?:log|sign)[_-]?[io]n(?:\.\w+)?$", re.IGNORECASE)


class LoginRedirects:
    def __init__(self, scenario: Scenario, url: str, reads_reply: bool) -> None:
        steps = scenario.accounts.setup if scenario.accounts else []
        urls = [url, scenario.target.address or "", *(step.url for step in steps)]
        # A server must not be able to send the tester to a host that the user has not named.
        self._hosts = {urlsplit(each).hostname for each in urls}
        self._reads_reply = reads_reply

    async def follow(
        self,
        connections: UserConnections,
        conversation: Conversation,
        login: Request,
        body: bytes,
        response: Response,
    ) -> Response:
        """Takes the `response` that redirects `login`. Returns the last, or raises TurnError."""
        request, first_head, failure = login, response[0], None
        for _ in range(MAX_REDIRECTS):
            try:
                request = self._next_request(request, response[0])
                body = b"" if request.method == "GET" else body
                response = await connections.fetch(conversation, request, body, unchecked=True)
                if response[0].location:
                    continue
                connections.check_status(response)
            except TurnError as error:
                failure = error
            break
        else:
            raise _redirected(
                response[0], request.url, phrase("redirect.too_many", count=MAX_REDIRECTS)
            )

        if _is_back_at_form(login, request):
            raise _redirected(first_head, request.url, phrase("redirect.login_form"))
        # Once the login has been taken and has set a cookie, its landing page need not work.
        is_answered = request.method == "GET" or response[0].status in SEE_OTHER_PAGE
        is_taken = is_answered and any(conversation.cookies or ())
        if failure and (self._reads_reply or not is_taken or failure.kind == "http_401"):
            raise failure
        return response

    def _next_request(self, request: Request, head: Head) -> Request:
        try:
            url = urljoin(request.url, quote(head.location, safe=punctuation))
            check_url(url, "http", "https")
        except ValueError:
            raise _redirected(head, head.location, phrase("redirect.not_http")) from None
        parts = urlsplit(url)
        origin = origin_of(parts)
        if origin.host not in self._hosts:
            raise _redirected(head, url, phrase("redirect.other_host"))
        method = request.method if head.status in _REPEAT_REQUEST else "GET"
        if origin[:3] == request.origin[:3]:  # The port may be written out in only one of them.
            headers = {
                name: value
                for name, value in request.headers.items()
                if method != "GET" or name.lower() != "content-type"
            }
        elif method == "GET":
            headers = usual_headers(origin)  # Any header of the scenario's may be a credential.
        else:
            raise _redirected(head, url, phrase("redirect.other_origin"))
        path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        return request_of(method, origin, path, headers)


def _redirected(head: Head, url: str, why: Phrase) -> TurnError:
    detail = phrase("error.redirect_refused", url=without_secrets(url), why=why)
    return TurnError(f"http_{head.status}", detail)


def _is_back_at_form(login: Request, last: Request) -> bool:
    """A login that begins with a GET is meant to arrive at the form."""
    path, login_path = (without_secrets(each.path).rstrip("/") for each in (last, login))
    is_same_page = path == login_path and last.origin.host == login.origin.host
    is_form = is_same_page or bool(_LOGIN_PAGE.search(path))
    return is_form and login.method != "GET" and last.method == "GET"
