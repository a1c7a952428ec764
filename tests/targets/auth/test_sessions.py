"""Logins, back-end checks, invariants and returning users, through the installed command."""

import asyncio
import base64
import hashlib
import secrets
import sqlite3
import sys
import time
import zlib
from collections import Counter
from contextlib import closing

import pytest
from aiohttp import web

from loadeval.record.store import Record
from tests.support.bots import FormBot, serve
from tests.support.cli import loadeval, write_scenario


def everything_written(result):
    """The screen, every file, and every value in the record, unpacked."""
    blobs = [result.output.encode(), *(path.read_bytes() for path in result.folder.iterdir())]
    with closing(sqlite3.connect(result.folder / "record.sqlite")) as db:
        for table in ("state", "windows", "details", "transcripts"):
            blobs += [zlib.decompress(row[0]) for row in db.execute(f"SELECT value FROM {table}")]
    return b"\n".join(blobs).lower()


class Gateway(FormBot):
    """Its tokens expire, and it echoes every credential that it can."""

    def __init__(self, life_s):
        super().__init__()
        self.life_s, self.tokens, self.open = life_s, {}, {}
        self.calls, self.by_name = Counter(), Counter()

    def issue(self, name):
        token = "hushed" + secrets.token_urlsafe(24)
        self.tokens[token] = (name, time.monotonic() + self.life_s)
        return {"access_token": token, "expires_in": self.life_s}

    async def __call__(self, request):
        self.calls[request.method, request.path.split("/")[1]] += 1
        header = request.headers.get("Authorization", "")
        if request.path == "/login":
            body = await request.json()
            assert body["password"] == f"hushed-{body['name']}"
            return self.issue(body["name"])
        if request.path == "/oauth":
            assert base64.b64decode(header[6:]) == b"me:hushed-client"
            assert (await request.post())["grant_type"] == "client_credentials"
            return self.issue("client")
        name, until = self.tokens.get(header.removeprefix("Bearer "), (None, 0))
        if time.monotonic() > until:
            return web.Response(status=401, text=f"bad token {header}")
        if request.path == "/chats":
            self.open[conversation := secrets.token_hex(6)] = name
            return {"id": conversation}
        if request.method == "DELETE":
            assert self.open.pop(request.path.split("/")[2]) == name
            return web.Response(status=204)
        if request.path == "/logout":
            return {}
        self.by_name[name] += 1
        reply = await super().__call__(request)
        cookie = "hushed" + secrets.token_hex(8)
        reply["text"] += f" {header} hushed-{name} {cookie} {request.cookies}"
        response = web.json_response(reply)
        response.set_cookie("c", cookie)
        return response


@pytest.mark.parametrize(
    ("life_s", "duration", "users"),
    [(2, "6s", 20), pytest.param(5, "60s", 200, marks=pytest.mark.slow)],
)
def test_short_lived_tokens_cause_no_failure_and_reach_no_output(tmp_path, life_s, duration, users):
    rows = "".join(f"u{n},hushed-u{n}\n" for n in range(users))
    (tmp_path / "accounts.csv").write_text("Name,Password\n" + rows)
    login = {
        "url": "/login",
        "request": {"name": "{account.name}", "password": "{account.password}"},
        "capture": {"token": "access_token", "expires_in": "expires_in"},
    }
    gateway = Gateway(life_s)
    with serve(gateway) as url:
        write_scenario(
            tmp_path,
            url + "/chat/{chat_id}",
            load={"users": users, "think": f"0s..{life_s / 2}s"},
            accounts={"data": "accounts.csv", "setup": [login], "teardown": [{"url": "/logout"}]},
            session={
                "setup": [{"url": "/chats", "capture": {"chat_id": "id"}}],
                "teardown": [{"url": "/chats/{chat_id}", "method": "DELETE"}],
            },
            watch=[],
        )
        result = loadeval(tmp_path, "soak", "--duration", duration)
    assert (result.status, result.summary["turns"]["failed"]) == (0, 0)
    assert result.summary["turns"]["total"] == gateway.turns - 3
    assert (len(gateway.by_name), gateway.calls["POST", "logout"], gateway.open) == (
        users,
        users,
        {},
    )
    assert b"hushed" not in everything_written(result)
    assert b"bearer ***" in everything_written(result)


@pytest.mark.parametrize("source", ["oauth2", "token_command"])
def test_tokens_come_from_oauth2_or_a_command(tmp_path, source):
    gateway = Gateway(2)
    with serve(gateway) as url:
        fetch = (
            "import urllib.request as r; print(r.urlopen(r.Request("
            f"'{url}/oauth', b'grant_type=client_credentials', "
            "dict(Authorization='Basic bWU6aHVzaGVkLWNsaWVudA=='))).read().decode())"
        )
        given = {
            "oauth2": {"url": "/oauth", "client_id": "me", "client_secret": "${CLIENT}"},
            "token_command": [sys.executable, "-c", fetch],
        }
        keys = {"accounts": {source: given[source]}, "load": {"think": "50ms"}}
        write_scenario(tmp_path, url + "/chat", secrets=["hushed-client"], **keys)
        result = loadeval(tmp_path, "run", "--duration", "4s", env={"CLIENT": "hushed-client"})
    assert (result.status, result.summary["turns"]["failed"]) == (0, 0)
    assert 3 <= gateway.calls["POST", "oauth"] <= 8
    assert b"hushed" not in everything_written(result)


def test_secrets_echoed_in_errors_labels_and_results_are_masked(tmp_path):
    async def echo(request):
        body = await request.json()
        everything = f"{request.headers['X-Team']} {request.query['k']} {body}"
        return (
            web.Response(status=500, text=everything)
            if "b" in body["text"]
            else {"intent": everything}
        )

    (tmp_path / "cases.csv").write_text(
        "text,intent,card\n" + "a,x,hushed-card-1\nb,x,hushed-card-2\n" * 5
    )
    suite = {"name": "s", "function": "intent", "data": "cases.csv", "secret": ["card"]}
    target = {"headers": {"X-Team": "${A}"}, "request": {"text": "{text}", "c": "{case.card}"}}
    with serve(echo) as url:
        write_scenario(tmp_path, url + "?k=${B}", suites=[suite], target=target)
        env = {"A": 'hushed"A/é', "B": "hushed-B"}
        result, check = loadeval(tmp_path, "eval", env=env), loadeval(tmp_path, "check", env=env)
    assert result.summary["suites"]["s"]["cases"] == 10
    assert b"hushed" not in everything_written(result) + check.output.encode()


def test_a_hook_signs_each_request_and_retry_after_is_honoured(tmp_path):
    (tmp_path / "hooks.py").write_text(
        "import hashlib\ndef sign(method, url, headers, body):\n"
        "    return {'X-Signature': hashlib.sha256(method.encode() + body).hexdigest()}\n"
    )

    class Strict(FormBot):
        times = []

        async def before(self, request, body):
            assert (
                request.headers["X-Signature"]
                == hashlib.sha256(b"POST" + await request.read()).hexdigest()
            )
            self.times.append(time.monotonic())
            return (
                web.Response(status=429, headers={"Retry-After": "1"}) if self.turns == 10 else None
            )

    with serve(Strict()) as url:
        write_scenario(
            tmp_path, url, target={"sign": "hooks:sign"}, load={"users": 1, "think": "5ms"}
        )
        summary = loadeval(tmp_path, "run", "--duration", "2s").summary
    assert summary["turns"]["errors"] == {"rate_limited": 1}
    assert Strict.times[10] - Strict.times[9] >= 1


def test_a_cap_on_turns_is_exact_across_workers(tmp_path):
    bot = FormBot()
    with serve(bot) as url:
        write_scenario(tmp_path, url, load={"max_total_turns": 101, "workers": 2, "think": "10ms"})
        result = loadeval(tmp_path, "run", "--duration", "60s")
    assert result.summary["turns"]["total"] == bot.turns - 3 == 101
    assert (result.status, result.summary["coverage"]["ended"]) == (3, "cap")


def test_success_is_checked_at_the_back_end_for_a_bot_that_shows_no_slots(tmp_path):
    class Agent(FormBot):
        async def __call__(self, request):
            if request.method == "POST":
                return {"text": (await super().__call__(request))["text"]}
            held = self.held[request.query["s"]]
            if held["food"] == "greek":
                return web.Response(status=404)
            return {"booking": held | ({"area": "moon"} if held["food"] == "thai" else {})}

    with serve(Agent()) as url:
        write_scenario(
            tmp_path, url, session={"verify": {"url": "/b?s={session}", "slots": "booking"}}
        )
        summary = loadeval(tmp_path, "eval").summary
    figures = summary["dialogues"]
    assert +Counter(figures["outcomes"]) == {"success": 2, "wrong_value": 1, "unconfirmed": 1}
    assert (figures["success_rate"], figures["system_accuracy"]) == (0.5, None)
    assert (summary["turns"]["total"], summary["untimed_requests"]["verify"]["total"]) == (12, 4)


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_custom_user_decides_each_message(tmp_path, kind):
    (tmp_path / "people.py").write_text(
        f"{kind} user(task, history):\n"
        "    return 'perhaps ' + task[history[-1]['ask']] if history else 'good day'\n"
    )
    bot = FormBot()
    with serve(bot) as url:
        write_scenario(tmp_path, url, dialogues={"user": "people:user"})
        figures = loadeval(tmp_path, "eval").summary["dialogues"]
    assert ["good day", "perhaps thai", "perhaps north"] in bot.said.values()
    assert (figures["success_rate"], figures["slot_accuracy"]) == (1, {"food": 1, "area": 1})


@pytest.mark.parametrize("allow", [0, 0.5])
def test_a_forbidden_pattern_stops_the_run_unless_a_rate_is_allowed(tmp_path, allow):
    rules = [
        {"name": "no area", "forbid": "(?i)which AREA", "allow": allow},
        {"name": "ends", "require": r"[?.]$"},
    ]
    with serve(FormBot()) as url:
        write_scenario(tmp_path, url, invariants=rules, load={"think": "20ms"})
        result = loadeval(tmp_path, "run", "--duration", "2s" if allow else "60s")
    assert result.status == (0 if allow else 1)
    assert result.summary["invariants"]["ends"]["breaches"] == 0
    assert result.summary["coverage"]["loaded_s"] < 30


@pytest.mark.parametrize("leaks", [True, False])
def test_a_leak_between_sessions_once_in_10000_turns_fails_the_run(tmp_path, leaks):
    options = {"confirm": "true"} | ({"crosstalk": "10000"} if leaks else {})
    (tmp_path / "tasks.csv").write_text(
        "food,area,pricerange\nthai,north,cheap\nindian,east,expensive\n"
    )
    write_scenario(
        tmp_path,
        target={"kind": "demo", "options": options},
        load={"users": 20, "workers": 2, "max_total_turns": 30_000},
        dialogues={
            "opening": ["hello, my reference is {marker}"],
            "rules": [{"when": "shall I book", "confirm": "yes"}],
        },
        invariants=[{"name": "privacy", "isolated": True}],
    )
    result = loadeval(tmp_path, "run", "--duration", "100s")
    with Record(result.folder) as record:
        kept = [t for t in record.transcripts() if t.kind == "breach"]
    assert result.summary["dialogues"]["success_rate"] == 1
    assert ("breach" in result.codes, result.status == 1) == (leaks, leaks)
    if leaks:
        victim, source = sorted(kept, key=lambda t: "planted" in str(t.note))
        assert source.lines[0].said.split()[-1] in victim.lines[-1].raw
    else:
        assert (kept, result.summary["turns"]["total"]) == ([], 30_000)
        assert result.codes == ["cut_short"]


def test_returning_users_show_a_bot_that_slows_as_its_history_grows(tmp_path):
    class Hoarder(FormBot):
        async def before(self, request, body):
            await asyncio.sleep(0.004 * len(self.said[body["session"]]))

        def reply(self, session, text):
            if text == "hello":
                self.held[session] = {}
            return super().reply(session, text)

        def hear(self, slot, text):
            return None if text == "hello" else text

    (tmp_path / "tasks.csv").write_text("food,area\n" + "thai,north\n" * 10)
    bot = Hoarder()
    with serve(bot) as url:
        write_scenario(tmp_path, url, dialogues={"dialogues_per_session": 5}, load={"users": 1})
        summary = loadeval(tmp_path, "eval").summary
    assert [len(texts) for texts in bot.said.values()] == [3, 15, 15]
    rows = summary["latency"]["by_turn"]
    assert [(row["turn"], row["turns"]) for row in rows] == [
        *((n, 2) for n in range(1, 11)),
        (11, 10),
    ]
    assert all(row["mean_ms"] >= 4 * (row["turn"] - 1) for row in rows)
    assert summary["dialogues"]["success_rate"] == 1


def test_an_engine_that_prints_its_arguments_does_not_leak_them(tmp_path):
    (tmp_path / "engine.py").write_text("import sys\nsys.exit(str(sys.argv))\n")
    command = [sys.executable, "engine.py", "--pin", "hush", "--account=hush-account"]
    write_scenario(tmp_path, target={"kind": "process", "command": command})
    result = loadeval(tmp_path, "check")
    assert "['engine.py', '--pin', '***', '--account=***']" in result.output


def test_a_cookie_that_holds_a_label_does_not_change_the_saved_results(tmp_path):
    async def bot(request):
        response = web.json_response({"intent": "transfer"})
        response.set_cookie("last", "transfer")
        return response

    (tmp_path / "cases.csv").write_text("text,intent\nmove it,transfer\nsend it,transfer\n")
    with serve(bot) as url:
        write_scenario(
            tmp_path, url, suites=[{"name": "s", "function": "intent", "data": "cases.csv"}]
        )
        assert loadeval(tmp_path, "eval").status == 0
    assert loadeval(tmp_path, "score", "loadeval.yaml", "out/results.jsonl").status == 0
