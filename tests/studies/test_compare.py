"""Simulated runs, whose truth is known, and then real ones."""

import json
from itertools import count

import numpy as np
import pytest
from scipy.stats import beta

from loadeval.analysis.leaks.trend import Trend, TrendVerdict
from loadeval.analysis.run import Run
from loadeval.analysis.summary import summarize
from loadeval.core.histogram import Histogram
from loadeval.core.progress import Ended
from loadeval.core.window import Window
from loadeval.messages.plain import as_plain
from loadeval.run.plan import make_plan
from loadeval.studies.compare.figures import Tolerances
from loadeval.studies.compare.judge import compare
from loadeval.studies.compare.load import read_side
from loadeval.studies.compare.noise import Sample, share_change
from loadeval.studies.compare.show import reasons
from loadeval.studies.compare.side import Side
from tests.support.bots import FormBot, serve
from tests.support.cli import finish, loadeval, start, write_scenario
from tests.support.virtual import Simulation
from tests.support.virtual_bot import Bot, during


@pytest.fixture
def simulate(tmp_path):
    """Ten-second runs. The machine's speed differs by run, and wanders within one."""
    plan = make_plan(write_scenario(tmp_path, "http://127.0.0.1:1/"), "run", 10, {})
    seeds = count()

    def side(ms=20, success=0.99, dialogues=200, errors=0.0, spike=1, edit=lambda window: None):
        random, windows = np.random.default_rng(next(seeds)), []
        speed, drift = random.normal(0, 0.015), 0
        for second in range(10):
            window, drift = Window(second, second + 1, 1), 0.6 * drift + random.normal(0, 0.02)
            level = ms * 1e6 * np.exp(speed + drift) * (spike if second in (4, 5) else 1)
            times = window.histograms["latency", "dialogues"] = Histogram()
            times.record(random.lognormal(np.log(level), 0.4, 4 * dialogues).astype(np.int64))
            failed, right = (
                random.binomial(4 * dialogues, errors),
                random.binomial(dialogues, success),
            )
            window.count("turns", ("dialogues", "ok"), 4 * dialogues - failed)
            window.count("turns", ("dialogues", "http_503"), failed)
            window.count("dialogues", ("guided", "success"), right)
            window.count("dialogues", ("guided", "wrong_value"), dialogues - right)
            window.count("slots_shown")
            edit(window)
            windows.append(window)
        run = Run.of_windows(plan.manifest, plan.scenario, windows, Ended.FINISHED)
        return Side("run", run, summarize(run), run.total, windows)

    return side


def judge(before, after):
    return as_plain(compare(before, after, Tolerances()))


def test_an_unchanged_bot_passes(simulate):
    assert {judge(simulate(), simulate())["verdict"] for _ in range(60)} == {"pass"}


@pytest.mark.parametrize(
    ("change", "figure"),
    [
        ({"ms": 24}, "latency.p50_ms"),
        ({"success": 0.96}, "dialogues.success_rate"),
        ({"errors": 0.01}, "turns.error_rate"),
    ],
)
def test_a_planted_regression_is_caught_and_its_reverse_is_not_one(simulate, change, figure):
    for _ in range(10):
        good, bad = simulate(), simulate(**change)
        forward, back = judge(good, bad), judge(bad, good)
        assert (forward["verdict"], back["regressions"]) == ("fail", [])
        assert figure in forward["regressions"]


def test_a_passing_spike_is_no_regression(simulate):
    assert not any(judge(simulate(), simulate(spike=4))["regressions"] for _ in range(10))


def test_too_little_data_is_no_pass(simulate):
    for _ in range(10):
        result = judge(simulate(dialogues=3), simulate(dialogues=3, success=0.96))
        assert result["verdict"] == "inconclusive"
        assert "dialogues.success_rate" in result["undecided"]


@pytest.mark.parametrize(("command", "advice"), [("run", "run for longer"), ("eval", "add cases")])
def test_the_advice_for_too_little_data_can_be_followed(simulate, command, advice):
    comparison = compare(simulate(dialogues=3), simulate(dialogues=3, success=0.96), Tolerances())
    comparison.candidate.command = command
    assert f"ruled out; {advice}." in " ".join(
        map(str, reasons(comparison, lambda row: row.figure))
    )


def test_a_saturated_tester_decides_nothing_about_latency(simulate):
    def saturate(window):
        for label in ("cpu", "wall", "saturated"):
            window.count("worker_ns", (label,), 1e9)

    result = judge(simulate(), simulate(ms=40, edit=saturate))
    assert (result["verdict"], result["undecided"][0]) == ("inconclusive", "latency.p50_ms")


def test_a_new_crash_or_an_unfinished_run_does_not_pass(simulate):
    crashed, killed = simulate(), simulate()
    crashed.summary.stability.unexcused_counts["crash"] = 1
    assert judge(simulate(), crashed)["regressions"] == ["stability.event_counts.crash"]
    killed.summary.coverage.ended = "killed"
    assert judge(simulate(), killed)["doubts"] == ["The candidate is incomplete (killed)."]


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        (("stable", 0), ("growing", 50), "fail"),
        (("growing", 50), ("growing", 200), "fail"),
        (("growing", 50), ("growing", 55), "pass"),
        (("inconclusive", 45), ("growing", 50), "inconclusive"),
        (("growing", 50), ("stable", 0), "pass"),
        (("growing", 50), ("growing", 200, 190), "inconclusive"),
        (("stable",), ("growing",), "fail"),
    ],
)
def test_growth(simulate, old, new, verdict):
    assert judge(soaked(simulate(), *old), soaked(simulate(), *new))["verdict"] == verdict


def soaked(side, word, pace=None, margin=5):
    paces = () if pace is None else (pace, pace - margin, pace + margin)
    side.summary.stability.resources = {
        "bot": {"rss": Trend(TrendVerdict(word), "", "bytes", 1, *paces)}
    }
    return side


@pytest.mark.parametrize("baseline", ["inconclusive", None])
def test_what_the_baseline_never_judged_is_not_ok(simulate, baseline):
    before = soaked(simulate(), baseline, 0) if baseline else simulate()
    result = judge(before, soaked(simulate(), "stable", 0))
    assert (result["verdict"], result["figures"][-1]["status"]) == ("pass", "unsure")


@pytest.mark.parametrize(
    ("old_s", "new_s", "unit", "pace"),
    [
        (25, 25, "bytes a second", 1),
        (604_800, 600, "bytes a minute", 60),
        (86_399, 604_800, "bytes a day", 86_400),
    ],
)
def test_a_pace_is_for_a_period_that_both_runs_lasted(simulate, old_s, new_s, unit, pace):
    sides = [soaked(simulate(), "stable", 86_400) for _ in range(2)]
    sides[0].summary.coverage.loaded_s, sides[1].summary.coverage.loaded_s = old_s, new_s
    row = judge(*sides)["figures"][-1]
    assert (row["unit"], row["baseline"], row["candidate"]) == (unit, pace, pace)


@pytest.mark.parametrize(("crashes", "verdict"), [(0, "pass"), (1, "inconclusive")])
def test_counts_of_events_allow_for_a_shorter_candidate(simulate, crashes, verdict):
    week, brief = simulate(), simulate()
    week.summary.coverage.loaded_s = 604_800
    week.summary.stability.unexcused_counts["crash"] = 1
    brief.summary.stability.unexcused_counts["crash"] = crashes
    result = judge(week, brief)
    assert (result["verdict"], result["figures"][-1]["status"]) == (verdict, "unsure")


def test_the_bounds_on_a_share_agree_with_draws_from_jeffreys_posteriors():
    change = share_change(Sample(0.95, 2000), Sample(0.92, 1000))
    old, new = (
        beta.rvs(a, b, size=10**5, random_state=int(a)) for a, b in ((1900.5, 100.5), (920.5, 80.5))
    )
    assert [change.low, change.high] == pytest.approx(
        np.quantile(new - old, [0.05, 0.95]), abs=5e-4
    )


def test_two_evals_are_compared_case_by_case(tmp_path):
    """At 80% right, 400 cases could not show three points in any other way."""
    cases = (json.dumps({"text": f"case {n}", "intent": "yes"}) for n in range(400))
    (tmp_path / "cases.jsonl").write_text("\n".join(cases))

    async def bot(request):
        number = int((await request.json())["text"].split()[-1])
        return {"intent": "yes" if number >= wrong else "no"}

    with serve(bot) as url:
        suite = {"name": "<b>intents", "function": "intent", "data": "cases.jsonl"}
        write_scenario(tmp_path, url, suites=[suite])
        for out, wrong in (("old", 80), ("same", 80), ("worse", 92)):  # noqa: B007
            loadeval(tmp_path, "eval", out=out)
    assert loadeval(tmp_path, "compare", "old", "same").status == 0
    worse = loadeval(tmp_path, "compare", "old", "worse")
    assert worse.status == 1
    assert "suites.<b>intents.accuracy went from 80% to 77%" in worse.output
    page = (tmp_path / "worse" / "compare.html").read_text()
    assert "&lt;b&gt;intents" in page and "<b>intents" not in page and "<svg" in page
    # Each run's own verdict leads. With no gate, 77% right is neither plainly good nor broken.
    own = "inconclusive  (up: pass, fast: not asked, right: inconclusive, steady: not asked)"
    assert worse.output.splitlines()[3] == f"  candidate  {own}"
    assert page.count('<span class="badge not_asked">') == 4


def test_excused_periods_are_left_out_as_the_gates_leave_them_out(tmp_path):
    def side(name, bot):
        (tmp_path / name).mkdir()
        load, events = {"users": 4, "think": "100ms"}, {"allow": {"errors": 1}}
        return read_side(
            Simulation(tmp_path / name, bot, load=load, events=events).run("30s").folder
        )

    before, after = side("old", Bot()), side("new", Bot(error=during(10, 15, "http_503")))
    result = judge(before, after)
    [row] = [row for row in result["figures"] if row["figure"] == "turns.error_rate"]
    [gate] = [gate for gate in after.summary.gates if gate.path == ("turns", "error_rate")]
    assert row["candidate"] == gate.value == 0 < gate.whole_run_value
    assert result["regressions"] == []
    assert (
        "The candidate's figures leave out its excused periods, as its gates do." in result["notes"]
    )


def test_other_load_and_other_data_are_named(tmp_path):
    with serve(FormBot()) as url:
        write_scenario(tmp_path, url)
        loadeval(tmp_path, "eval", "--users", 2, out="old")
        (tmp_path / "tasks.csv").write_text("food,area\nthai,north\n")
        loadeval(tmp_path, "eval", "--users", 1, out="new")
    result = loadeval(tmp_path, "compare", "old", "new", "--json")
    load, data = json.loads(result.output)["differences"]
    assert (result.status, load) == (3, "Load differs: users (2, then 1).")
    assert data.startswith("Data differ: dialogues (4 rows")
    assert "not a run's folder" in loadeval(tmp_path, "compare", "old", "nowhere").output
    assert loadeval(tmp_path, "compare", "old", "new", "--html", "old/record.sqlite").status == 2


@pytest.mark.slow
@pytest.mark.timeout(400)
def test_real_runs_of_the_built_in_bot(tmp_path):
    def run(name, **options):
        target = {
            "kind": "demo",
            "options": {"delay": "10ms..30ms", "slots": "food,area"} | options,
        }
        write_scenario(tmp_path, target=target, load={"users": 20})
        finish(start(tmp_path, "run", "--duration", "10s", out=name), tmp_path, name)
        return name

    def status(old, new):
        return loadeval(tmp_path, "compare", old, new).status

    names = [run(f"same-{number}") for number in range(11)]
    assert [status(*names[at : at + 2]) for at in range(10)] == [0] * 10
    assert status(names[-1], run("slower", delay="12ms..36ms")) == 1
    assert status(names[-1], run("wrong", mishear="0.015")) == 1  # in either of two slots
