"""Posts to stand-ins for chat services, which take only their own form."""

import json
from contextlib import closing
from types import SimpleNamespace

import pytest
from aiohttp import web

from loadeval.report.chat_services import format_for
from loadeval.report.webhook import Webhook
from loadeval.scenario.events import Events
from tests.support.bots import serve
from tests.support.cli import free_port

KEY = "hush-0123456789"
HOSTILE = '<!channel> @all <at user_id="all"></at> [pay](http://x.invalid) `\n# &lt;'


def tell(url, reason="fine", **events):
    """Returns what was said on the screen."""
    said = []
    summary = SimpleNamespace(verdict="fail", parts={}, reasons=[reason], notes=[], digest="d1")
    with closing(Webhook(Events(webhook=url, **events), {"name": "bot"}, said.append)) as webhook:
        webhook.tell_verdict(summary)
    return said


def posted(path="/", reason="fine", **events):
    bodies = []

    async def take(request):
        bodies.append(await request.json())
        return {}

    with serve(take) as url:
        assert tell(url + path, reason, **events) == []
    return bodies[0]


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://hooks.slack.com/services/T0/B0/x", "slack"),
        ("https://firm.webhook.office.com/webhookb2/x", "teams"),
        ("https://prod-1.westus.logic.azure.com:443/workflows/x?sig=y", "teams"),
        ("https://a.b.environment.api.powerplatform.com/powerautomate/x", "teams"),
        ("https://open.feishu.cn/open-apis/bot/v2/hook/x", "feishu"),
        ("https://OPEN.larksuite.com/x", "feishu"),
        ("https://oapi.dingtalk.com/robot/send?access_token=x", "dingtalk"),
        ("https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key=x", "wecom"),
        ("https://chat.example.org/hooks/" + "a1" * 13, "mattermost"),
        ("https://example.org/hooks/deploy", "generic"),
        ("https://hooks.slack.com.example.org/hooks.slack.com/", "generic"),
    ],
)
def test_the_url_chooses_the_format(url, expected):
    assert format_for(url) == expected


def teams_text(body):
    (attachment,) = body["attachments"]
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    assert (body["type"], attachment["content"]["type"]) == ("message", "AdaptiveCard")
    return attachment["content"]["body"][0]["inlines"][0]["text"]


TEXTS = {
    "generic": lambda body: body["text"],
    "slack": lambda body: body["mrkdwn"] is False and "&lt;" not in body["text"] and body["text"],
    "mattermost": lambda body: "type" not in body and body["text"][1:-1],
    "teams": teams_text,
    "feishu": lambda body: body["content"][body["msg_type"]],
    "dingtalk": lambda body: body[body["msgtype"]]["content"],
    "wecom": lambda body: body[body["msgtype"]]["content"],
}


@pytest.mark.parametrize("name", TEXTS)
def test_each_service_gets_its_form_and_a_targets_words_stay_words(name):
    text = TEXTS[name](posted(reason=HOSTILE, webhook_format=name))
    assert text.startswith("loadeval bot: fail") and "channel" in text
    assert not set(text) & set("<>@[]`\n")


def test_the_generic_format_holds_the_facts_as_they_are():
    body = posted(reason=HOSTILE)
    assert (body["type"], body["verdict"], body["reasons"]) == ("verdict", "fail", [HOSTILE])


def test_a_long_text_is_cut_to_what_wecom_takes():
    body = posted("/cgi-bin/webhook/send?key=x", reason="错" * 5000)
    assert 1900 < len(body["text"]["content"].encode()) <= 2048


def answered(status, text, **headers):
    async def answer(_):
        return web.Response(status=status, text=text, headers=headers)

    with serve(answer) as url:
        return tell(f"{url}/send?key={KEY}")


@pytest.mark.parametrize(
    ("status", "text"),
    [
        (200, json.dumps({"errcode": 40008, "errmsg": "invalid message type"})),
        (200, json.dumps({"code": 19024, "msg": "Key Words Not Found"})),
        (200, json.dumps({"ok": False, "error": "invalid_payload"})),
        (200, "Delivery failed: the endpoint returned HTTP error 429"),
        (200, json.dumps({"success": False, "message": "bad token"})),
        (400, "no_text"),
    ],
)
def test_a_refusal_is_shown_in_the_services_words(status, text):
    (said,) = answered(status, text)
    assert said.endswith(f"HTTP {status} {text}") and "webhook_format" in said


@pytest.mark.parametrize(
    "text", ["", "ok", "1", "[]", '{"errcode": 0}', '{"code": 0, "StatusCode": 0}', '{"code": 200}']
)
def test_an_acceptance_is_silent(text):
    assert answered(200, text) == []


def test_a_refusal_shows_neither_the_key_nor_control_characters():
    (said,) = answered(404, f"no bot for {KEY}\x1b[2J\n" + "x" * 50_000)
    assert "no bot for ***" in said and said.isprintable() and len(said) < 400


def test_a_redirect_is_a_refusal():
    (said,) = answered(302, "", Location="/elsewhere")
    assert said.endswith("HTTP 302")


def test_nobody_listening_is_shown_without_the_url():
    said = tell(f"http://127.0.0.1:{free_port()}/{KEY}")
    assert said == ["The webhook failed: ConnectionRefusedError."]
