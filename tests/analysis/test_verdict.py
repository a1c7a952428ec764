"""What must never pass, and what must never be blamed on the target."""

import asyncio
import resource
import time

import pytest
from aiohttp import web

from tests.support.bots import FormBot, serve
from tests.support.cli import free_port, loadeval, write_scenario
from tests.support.raw import RawServer, ok

GENTLE = {"users": 5, "think": "10ms"}


def run(tmp_path, bot, *args, command="run", duration="2s", **sections):
    with serve(bot) as url:
        write_scenario(tmp_path, url, **{"load": GENTLE} | sections)
        return loadeval(tmp_path, command, "--duration", duration, *args)


def statuses(result):
    return {gate["gate"]: gate["status"] for gate in result.summary["gates"]}


def test_a_bot_that_mostly_answers_503_quickly_fails(tmp_path):
    class Overloaded(FormBot):
        async def before(self, request, body):
            return web.Response(status=503) if self.turns % 10 else None

    result = run(tmp_path, Overloaded())
    assert result.status == 1
    assert result.summary["turns"]["error_rate"] == pytest.approx(0.9, abs=0.02)
    assert result.summary["latency"]["count"] == result.summary["turns"]["ok"]
    assert result.output.split("\n\n")[1].startswith("FAIL")


def test_a_bot_that_is_always_wrong_fails(tmp_path):
    class Wrong(FormBot):
        def hear(self, slot, text):
            return "pizza"

    result = run(tmp_path, Wrong())
    assert (result.status, statuses(result)["dialogues.success_rate >= 0.5"]) == (1, "fail")


def test_a_bot_frozen_4_seconds_in_10_fails_though_its_percentiles_look_fine(tmp_path):
    class Frozen(FormBot):
        async def before(self, request, body):
            if self.turns == 500:
                time.sleep(4)

    result = run(tmp_path, Frozen(), duration="10s")
    assert result.summary["latency"]["p99_ms"] < 1000
    assert result.summary["coverage"]["stalled_share"] == pytest.approx(0.4, abs=0.05)
    assert result.status == 1


def test_an_error_or_nothing_inside_http_200_is_a_failed_turn(tmp_path):
    class Sly(FormBot):
        async def before(self, request, body):
            return {1: {"error": f"oops {self.turns}", "text": "x"}, 2: [], 3: {"text": ""}}.get(
                self.turns % 8
            )

    turns = run(tmp_path, Sly()).summary["turns"]
    assert set(turns["errors"]) == {"target_error", "empty"}
    assert turns["error_rate"] == pytest.approx(3 / 8, abs=0.02)


def test_a_gate_with_no_data_is_inconclusive_and_an_own_gate_replaces_the_default(tmp_path):
    result = run(tmp_path, FormBot(), gates=["first_token.p99_ms < 5", "turns.error_rate < 50%"])
    assert result.status == 3
    assert statuses(result) == {
        "first_token.p99_ms < 5": "inconclusive",
        "turns.error_rate < 50%": "pass",
        "dialogues.success_rate >= 0.5": "pass",
    }


def test_mapped_slots_that_never_come_after_the_trial_do_not_pass(tmp_path):
    class StopsShowing(FormBot):
        def reply(self, session, text):
            reply = super().reply(session, text)
            return reply if session == next(iter(self.said)) else reply | {"slots": None}

    mapping = {"text": "text", "ask": "ask", "slots": "slots"}
    result = run(tmp_path, StopsShowing(), target={"reply": mapping})
    assert (result.status, result.codes) == (3, ["no_slots"])
    assert result.summary["dialogues"]["success_rate"] is None


def test_looping_dialogues_cut_off_by_the_end_make_a_rate_inconclusive(tmp_path):
    class Loops(FormBot):
        def hear(self, slot, text):
            return None if text == "west" else text

    gates = ["dialogues.success_rate >= 0.95"]
    result = run(tmp_path, Loops(), gates=gates, dialogues={"max_turns": 5000})
    assert (
        result.summary["dialogues"]["success_rate"],
        result.summary["dialogues"]["cut_off"],
    ) == (1, 5)
    assert (result.status, result.codes) == (3, ["gate_cut_off"])


def test_too_few_users_for_the_rate_is_the_testers_fault(tmp_path):
    class Steady(FormBot):
        async def before(self, request, body):
            await asyncio.sleep(0.05)

    keys = {"load": {"users": 2, "rate": 60}, "target": {"timeout": "1s"}}
    result = run(tmp_path, Steady(), gates=["latency.p99_ms < 200"], duration="3s", **keys)
    assert result.summary["turns"]["errors"]["dropped"]
    assert (result.status, result.summary["generator"]["limit"]) == (3, "users")
    assert "Raise --users" in result.output


def test_a_tester_that_is_slowed_by_its_own_work_does_not_blame_the_target(tmp_path):
    (tmp_path / "hooks.py").write_text("def sign(*_):\n    sum(range(10**6))\n    return {}\n")
    keys = {"load": {"users": 30}, "target": {"sign": "hooks:sign"}}
    result = run(tmp_path, FormBot(), gates=["latency.p50_ms < 20"], duration="4s", **keys)
    assert result.summary["latency"]["p50_ms"] > 20
    assert (result.status, result.summary["generator"]["saturated"]) == (3, True)


def test_the_file_limit_is_raised_or_the_users_refused(tmp_path):
    def limit(hard):
        return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, hard))}

    with serve(FormBot()) as url:
        write_scenario(tmp_path, url, load={"users": 200, "think": "100ms"})
        refused = loadeval(tmp_path, "run", "--duration", "1s", **limit(150))
        raised = loadeval(tmp_path, "run", "--duration", "1s", **limit(1000))
    assert (refused.status, "ulimit -n" in refused.output) == (2, True)
    assert raised.summary["turns"]["ok"] == raised.summary["turns"]["total"] > 200


def test_a_server_that_closes_after_each_reply_unannounced_causes_no_failure(tmp_path):
    async def answer(_, writer):
        writer.write(ok())
        writer.close()

    with RawServer(answer).serve() as url:
        write_scenario(tmp_path, url, load={"users": 2})
        turns = loadeval(tmp_path, "run", "--duration", "1s").summary["turns"]
    assert turns["ok"] == turns["total"] > 0


def test_a_short_slow_spell_breaks_a_sliding_gate_and_stops_the_run(tmp_path):
    class Spell(FormBot):
        async def before(self, request, body):
            await asyncio.sleep(0.4 if 800 < self.turns < 830 else 0)

    gates = ["latency.p50_ms < 300", "latency.p50_ms < 300 in every 1s or stop"]
    result = run(tmp_path, Spell(), gates=gates, duration="60s")
    assert [statuses(result)[gate] for gate in gates] == ["pass", "fail"]
    assert result.summary["coverage"]["loaded_s"] < 30
    assert result.status == 1


def test_errors_in_declared_maintenance_are_shown_but_fail_nothing(tmp_path):
    class Maintained(FormBot):
        async def before(self, request, body):
            self.start = time.monotonic() if self.turns <= 4 else self.start
            return web.Response(status=503) if 2.2 < time.monotonic() - self.start < 3.5 else None

    keys = {"events": {"maintenance": ["2s..4s"]}, "watch": []}
    result = run(tmp_path, Maintained(), command="soak", duration="6s", **keys)
    assert result.summary["turns"]["error_rate"] > 0.1
    assert [event["excused"] for event in result.summary["stability"]["events"]] == ["maintenance"]
    assert result.status == 0


def test_what_cannot_start_exits_2_and_leaves_no_run(tmp_path):
    nothing = loadeval(tmp_path, "soak")
    assert (nothing.status, "--demo" in nothing.output, "init" in nothing.output) == (2, True, True)
    write_scenario(tmp_path, f"http://127.0.0.1:{free_port()}")
    down = loadeval(tmp_path, "soak")
    assert (down.status, "refused" in down.output) == (2, True)
    unread = run(tmp_path, FormBot(), target={"reply": {"text": "answer"}})
    assert (unread.status, "read nothing" in unread.output) == (2, True)
    assert not (tmp_path / "out").exists()


def test_a_run_is_never_overwritten(tmp_path):
    first = run(tmp_path, FormBot(), duration="0.5s").summary
    second = run(tmp_path, FormBot(), duration="0.5s")
    assert (second.status, second.summary) == (2, first)


def test_check_shows_request_reply_and_reading_with_no_terminal_codes(tmp_path):
    async def bot(request):
        return {"out": {"say": "\x1b]0;title\x07 [bold]hi"}}

    with serve(bot) as url:
        write_scenario(tmp_path, url, target={"reply": {"text": "out.say", "done": "out.end"}})
        result = loadeval(tmp_path, "check")
    assert result.status == 0
    for part in (
        '"text":"hello"',
        '{"out": {"say"',
        'read     {"text":',
        "maps done, but no reply",
    ):
        assert part in result.output
    assert "\x1b" not in result.output


def test_check_names_a_missing_column_and_not_the_fields_of_other_workloads(tmp_path):
    async def bot(request):
        is_case = (await request.json())["text"] == "when"
        return {"text": "Fine."} | ({"intent": "hours"} if is_case else {"ask": "crust"})

    (tmp_path / "cases.csv").write_text("text,intent\nwhen,hours\n")
    suite = {"name": "faq", "function": "intent", "data": "cases.csv"}
    target = {"reply": {name: name for name in ("text", "ask", "intent")}}
    with serve(bot) as url:
        write_scenario(tmp_path, url, target=target, dialogues={}, suites=[suite])
        said = loadeval(tmp_path, "check").output
    assert "kept asking for `crust`, which is not a column" in said
    assert "`reply` maps" not in said


def test_a_target_whose_turns_only_vary_is_not_blamed_for_too_few_users(tmp_path):
    class Uneven(FormBot):
        async def before(self, request, body):
            await asyncio.sleep(0.4 if self.turns % 4 == 0 else 0.005)

    keys = {"load": {"users": 4, "rate": 30}, "gates": ["latency.p99_ms < 600"]}
    result = run(tmp_path, Uneven(), **keys)
    assert (result.status, result.summary["generator"]["limit"]) == (3, "users")


def test_an_overloaded_target_is_blamed_and_its_backlog_is_not_throughput(tmp_path):
    class Narrow(FormBot):
        lock = asyncio.Lock()

        async def before(self, request, body):
            async with self.lock:
                await asyncio.sleep(0.05)

    keys = {"load": {"users": 20, "rate": 40}, "gates": ["turns.per_s >= 25"]}
    result = run(tmp_path, Narrow(), duration="3s", **keys)
    turns = result.summary["turns"]
    assert (turns["per_s"] <= 21, turns["mean_in_flight"] <= 20) == (True, True)
    assert (result.status, result.summary["gates"][0]["status"]) == (1, "fail")


def test_a_load_that_cannot_be_reached_is_never_passed(tmp_path):
    paced = run(tmp_path, FormBot(), load={"users": 6, "rate": 10, "think": "500ms"})
    assert (paced.status, "more than 15 users" in paced.output) == (2, True)
    ramped = run(tmp_path, FormBot(), load={"users": 64, "ramp": "30s", "think": "10ms"})
    assert (ramped.status, ramped.codes) == (3, ["ramp"])


@pytest.mark.parametrize(
    ("refused", "status", "code"), [("thai", 1, "gate_failed"), ("", 3, "never_done")]
)
def test_a_bot_that_holds_the_values_but_says_it_is_not_done_does_not_pass(
    tmp_path, refused, status, code
):
    class Refuses(FormBot):
        def reply(self, session, text):
            reply = super().reply(session, text)
            return reply | {"done": False} if refused in reply["slots"].get("food", "") else reply

    with serve(Refuses()) as url:
        write_scenario(tmp_path, url, gates=["dialogues.success_rate >= 0.9"])
        result = loadeval(tmp_path, "eval")
    assert (result.status, result.codes) == (status, [code])
    assert result.summary["dialogues"]["outcomes"]["not_done"] == (1 if refused else 4)


def test_an_invariant_reads_error_pages(tmp_path):
    class Spills(FormBot):
        async def before(self, request, body):
            return web.Response(status=500, text="Trace: at db.py") if self.turns == 200 else None

    rules = [{"name": "trace", "forbid": "Trace:"}, {"name": "ends", "require": "[?.]$"}]
    result = run(tmp_path, Spills(), invariants=rules, duration="20s")
    assert [rule["breaches"] for rule in result.summary["invariants"].values()] == [1, 0]
    assert result.status == 1
