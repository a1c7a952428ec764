"""What the screen, the webhook, the metrics and the alerts say during a run, in virtual time."""

from datetime import timedelta
from math import inf

import pytest
from pytest import approx

from tests.run.watched import Watched, needs_promtool, parts_on, values
from tests.support.virtual import STARTED
from tests.support.virtual_bot import Bot, during

# A week has the longest windows. From about a minute in, it is judged as seldom as it ever is
# during an incident, and an outage that begins just before a window's end is the last to be seen.
OUTAGE_S = 98.5
OUTAGES = {
    "crash": {"error": during(OUTAGE_S, inf, "refused")},
    "errors": {"error": during(OUTAGE_S, inf, "http_503")},
    "hang": {"latency_s": during(OUTAGE_S, inf, inf, otherwise=0.05)},
}
HEALTHY = {"up": "pass", "fast": "pass", "right": "pass", "steady": "not_asked"}


@pytest.fixture
def watch(tmp_path, monkeypatch):
    return lambda bot=None, **sections: Watched(tmp_path, monkeypatch, bot, tick_s=1, **sections)


def start_of_week(watched, seconds):
    watched.at(seconds, watched.interrupt)
    return watched.soak("7d")


@pytest.mark.parametrize("kind", OUTAGES)
def test_an_outage_is_announced_everywhere_within_a_minute(watch, kind):
    watched, deadline_s = watch(Bot(**OUTAGES[kind])), OUTAGE_S + 60
    result = start_of_week(watched, deadline_s + 1)

    at_s, body = next(post for post in watched.posts if not post[1]["event"]["excused"])
    event = body["event"]
    assert (at_s <= deadline_s, event["kind"], body["parts"]["up"]) == (True, kind, "fail")
    assert event["start_s"] == approx(OUTAGE_S, abs=2)
    began = STARTED + timedelta(seconds=event["start_s"])
    assert event["began"][:19] == began.isoformat()[:19]
    assert ": so far fail (up: fail, fast: " in body["text"]

    [line] = [line for line in result.said if body["text"].endswith(line)]
    assert line.startswith(f"Event {kind} at 1m ") and f"{began:%Y-%m-%d %H:%M:%S} UTC" in line
    assert line in result.log

    page = watched.page_at(deadline_s)
    assert values(page, "events", "kind", excused="no")[kind] == 1
    assert (parts_on(page)["up"], values(page, "verdict", "status")["fail"]) == ("fail", 1)
    assert parts_on(watched.page_at(OUTAGE_S)) == HEALTHY


@needs_promtool
def test_an_outage_pages_within_a_minute(watch):
    watched = watch(Bot(**OUTAGES["hang"]))
    start_of_week(watched, OUTAGE_S + 61)
    assert watched.firing_at(OUTAGE_S) == {}
    assert watched.firing_at(OUTAGE_S + 60) == {"Event": "critical"}


@needs_promtool
@pytest.mark.parametrize(
    ("length_s", "events", "excuse", "words"),
    [
        (15, {}, "budget", "within the budget"),
        (60, {"allow": {"crash": 1}}, "allowance", "excused: within the allowance"),
        (60, {"maintenance": ["55s..130s"]}, "maintenance", "excused: maintenance"),
    ],
)
def test_an_excused_event_is_told_once_and_pages_nobody(watch, length_s, events, excuse, words):
    watched = watch(Bot(error=during(60, 60 + length_s, "refused")), events=events)
    result = start_of_week(watched, 240)
    assert [event["excused"] for _, event in watched.announced] == [excuse]
    assert [f"({words})" in line for line in result.said if line.startswith("Event")] == [True]
    assert values(watched.last_page, "events", "excused", kind="crash") == {"no": 0, "yes": 1}
    assert "critical" not in watched.fired_by(240).values()


@needs_promtool
def test_a_healthy_run_is_green_so_far_and_ends_with_its_summary(watch):
    watched = watch(gates=["latency.p99_ms < 500"])
    result = watched.soak("2m")
    judged = [page for _, page in watched.pages if parts_on(page)]
    assert len(judged) > 110 and all(parts_on(page) == HEALTHY for page in judged)
    assert all(values(page, "verdict", "status")["pass"] for page in judged)
    assert parts_on(watched.last_page) == result.summary["parts"] == HEALTHY
    assert values(watched.last_page, "judged_seconds", None) == {None: 120}
    assert (watched.announced, watched.fired_by(120)) == ([], {})
    [(_, body)] = watched.posts
    assert (body["verdict"], body["parts"], body["reasons"]) == ("pass", HEALTHY, [])
    assert body["notes"] == result.summary["notes"]


def test_the_last_scrape_of_a_run_cut_short_is_not_green(watch):
    watched = watch()
    result = start_of_week(watched, 30)
    assert parts_on(watched.pages[-1][1]) == HEALTHY
    assert parts_on(watched.last_page) == result.summary["parts"]
    assert values(watched.last_page, "verdict", "status") == {
        "pass": 0,
        "fail": 0,
        "inconclusive": 1,
    }


def test_the_metrics_agree_with_a_summary_that_leaves_a_period_out(watch):
    def forget(reply, at_s):
        if int(at_s) % 10 == 0:
            reply.slots, reply.ask, reply.done = None, None, True

    bot = Bot(error=during(20, 30, "http_503"), change_reply=lambda r, s: s > 1 and forget(r, s))
    watched = watch(bot, events={"maintenance": ["18s..35s"]})
    summary = watched.soak("1m").summary
    page, gates = watched.last_page, {gate["gate"]: gate for gate in summary["gates"]}
    errors = gates["turns.error_rate <= 0.01"]
    assert errors["value"] == 0 and errors["whole_run_value"] > 0.1
    assert values(page, "gate_holds", "gate") == {
        text: gate["status"] == "pass"
        for text, gate in gates.items()
        if gate["status"] != "inconclusive"
    }
    assert values(page, "gate_holds", "gate")["turns.error_rate <= 0.01"] == 1

    # Dialogues that ended with nothing to judge count against the bot here too.
    success = summary["dialogues"]["success_rate"]
    assert summary["dialogues"]["outcomes"]["finished"] > 0
    judged = values(page, "judged_total", "result")
    assert judged["right"] / sum(judged.values()) == approx(success)
    succeeded, whole = (
        sum(values(page, f"dialogues_{name}_total", "user_type").values())
        for name in ("succeeded", "judged")
    )
    assert succeeded / whole == approx(success)

    parked = summary["coverage"]["parked_share"]
    assert values(page, "parked_ratio", None) == {None: approx(parked)}
    assert values(page, "parked_seconds_total", None) == {None: approx(parked * 4 * 60)}


@pytest.mark.parametrize(
    ("kind", "gate"),
    [
        ("errors", "turns.error_rate < 0.2 in every 30s or stop"),
        ("hang", "coverage.stalled_share < 0.2 in every 30s or stop"),
    ],
)
def test_a_gate_stops_a_week_within_a_minute_of_an_outage(watch, kind, gate):
    watched = watch(Bot(**OUTAGES[kind]), gates=[gate])
    result = start_of_week(watched, 600)
    assert (result.coverage["ended"], result.summary["parts"]["up"]) == ("gate", "fail")
    assert OUTAGE_S < result.coverage["loaded_s"] < OUTAGE_S + 60
    assert str(result.progress.note) == f"stopped by the gate {gate}"
    assert values(watched.last_page, "gate_holds", "gate")[gate] == 0
    assert watched.posts[-1][1]["verdict"] == "fail"


def test_a_resumed_run_announces_only_what_is_new(watch):
    bot = Bot(error=during(20, 60, "refused", otherwise=during(400, 445, "http_503")))
    watched = watch(bot)
    start_of_week(watched, 80)
    assert {event["kind"] for _, event in watched.announced} == {"crash"}
    watched.posts.clear()
    watched.pages.clear()
    watched.at(470, watched.interrupt)
    result = watched.resume(after_s=240)
    assert [event["kind"] for event in result.events] == ["crash", "errors"]
    assert {event["kind"] for _, event in watched.announced} == {"errors"}
    assert not [line for line in result.said if line.startswith("Event crash")]
    # The metrics still count the old one, from the first window on.
    assert values(watched.pages[1][1], "events", "kind", excused="no")["crash"] == 1
