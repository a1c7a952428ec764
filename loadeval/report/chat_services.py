"""The forms in which chat services take a webhook's post, and how they say that they refuse it."""

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from loadeval.scenario.events import WebhookFormat

Json = dict[str, Any]
# WeCom takes the shortest text, of 2,048 bytes. That is plenty for a line in any channel.
_MAX_TEXT_BYTES = 2000
# Chat services read these as mentions, links and code, and a target's words must stay words.
_PLAIN = str.maketrans("<>@[]`", "‹›＠［］'")
# Feishu, DingTalk and WeCom answer HTTP 200, with a code under one of these keys.
_CODE_KEYS = ("errcode", "code", "StatusCode")
_CODES_OF_SUCCESS = ("0", "200", "201", "202", "204", "ok", "success", "none")
# The older connectors of Teams answer HTTP 200 too, with a sentence that holds these words.
_TEAMS_REFUSAL = "returned HTTP error"


class _Service(NamedTuple):
    address: str  # This is a pattern for the host and path. A path also finds a self-hosted one.
    payload: Callable[[str], Json]


def _teams_card(text: str) -> Json:
    """A TextRun is the one kind of text in which Teams reads no Markdown."""
    block = {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text}]}
    card = {"type": "AdaptiveCard", "version": "1.2", "body": [block]}
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "attachments": [attachment]}


def _text_message(text: str) -> Json:
    return {"msgtype": "text", "text": {"content": text}}


_SERVICES: dict[WebhookFormat, _Service] = {
    "slack": _Service(
        r"^hooks\.slack(-gov)?\.com/",
        lambda text: {"text": text.replace("&", "&amp;"), "mrkdwn": False, "unfurl_links": False},
    ),
    "teams": _Service(
        r"^[^/]+\.(webhook\.office\.com|logic\.azure\.(com|cn|us)|api\.powerplatform\.com)/",
        _teams_card,
    ),
    "feishu": _Service(
        r"^open\.(feishu\.cn|larksuite\.com)/|/open-apis/bot/v2/hook/",
        lambda text: {"msg_type": "text", "content": {"text": text}},
    ),
    "dingtalk": _Service(r"^oapi\.dingtalk\.com/|/robot/send$", _text_message),
    "wecom": _Service(r"^qyapi\.weixin\.qq\.com/|/cgi-bin/webhook/send$", _text_message),
    # Mattermost reads Markdown everywhere but between backticks.
    "mattermost": _Service(r"/hooks/[a-z0-9]{26}$", lambda text: {"text": f"`{text}`"}),
}


def format_for(url: str) -> WebhookFormat:
    parts = urlsplit(url)
    address = f"{parts.hostname}{parts.path or '/'}"
    found = (name for name, service in _SERVICES.items() if re.search(service.address, address))
    return next(found, "generic")


def payload(webhook_format: WebhookFormat, text: str, facts: Json) -> Json:
    """Only the generic format has room for the `facts`."""
    text = as_one_line(text).translate(_PLAIN)
    if webhook_format == "generic":
        return {"text": text, **facts}
    if len(encoded := text.encode()) > _MAX_TEXT_BYTES:
        text = encoded[:_MAX_TEXT_BYTES].decode(errors="ignore") + "…"
    return _SERVICES[webhook_format].payload(text)


def is_refusal(answer: str) -> bool:
    """Whether the body of an HTTP 200 says that the post was not taken."""
    try:
        document = json.loads(answer)
    except (ValueError, RecursionError):
        return _TEAMS_REFUSAL in answer
    if not isinstance(document, dict):
        return False
    codes = (str(document.get(key)).lower() for key in _CODE_KEYS)
    says_no = document.get("ok") is False or document.get("success") is False
    return says_no or any(code not in _CODES_OF_SUCCESS for code in codes)


def as_one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
