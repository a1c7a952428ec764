"""The installed command's figures, against the server's own counts."""

import asyncio
import json
import time

import pytest

from tests.support.bots import FormBot, serve
from tests.support.cli import loadeval, write_scenario

TEMPLATES = {
    "food": ["我想吃 {food}", "I like {food}", "{food}"],
    "area": ["in the {area}", "{area}"],
}


def after_trial(bot):
    """The server's turns and bytes, less the trial's dialogue, which came first."""
    trial = next(iter(bot.said.values()))
    return bot.turns - len(trial), bot.text_bytes - len("".join(trial).encode())


@pytest.mark.parametrize("client", ["fast", "aiohttp"])
def test_turns_and_bytes_equal_the_servers_own_count(tmp_path, client):
    bot = FormBot()
    with serve(bot) as url:
        write_scenario(
            tmp_path,
            url,
            dialogues={"templates": TEMPLATES},
            target={"client": client},
            load={"think": "5ms"},
        )
        result = loadeval(tmp_path, "run", "--duration", "2.5s", "--users", 9, "--workers", 2)
    summary = result.summary
    turns, size = after_trial(bot)
    assert (summary["turns"]["total"], summary["turns"]["failed"]) == (turns, 0)
    assert summary["latency"]["count"] == turns
    assert summary["coverage"]["loaded_s"] == 2.5
    assert summary["throughput"]["wall_kb_per_s"] == pytest.approx(size / 1024 / 2.5)
    answering_s = summary["latency"]["mean_ms"] * turns / 1000
    assert summary["throughput"]["text_kb_per_s"] == pytest.approx(size / 1024 / answering_s)
    finished = sum(len(texts) == 3 for texts in bot.said.values()) - 1
    assert summary["dialogues"]["ended"] == finished
    assert summary["dialogues"]["cut_off"] == len(bot.said) - 1 - finished
    assert all(len(session) <= 36 and len(texts) <= 3 for session, texts in bot.said.items())
    assert result.status == 0
    (result.folder / "summary.json").unlink()
    moved = result.folder.rename(tmp_path / "moved")
    assert loadeval(tmp_path, "report", moved, out="moved").summary == summary


def test_300_users_are_300_in_flight(tmp_path):
    class Slow(FormBot):
        async def before(self, request, body):
            await asyncio.sleep(0.25 if self.turns > 3 else 0)

    bot = Slow()
    with serve(bot) as url:
        write_scenario(tmp_path, url)
        summary = loadeval(tmp_path, "run", "--duration", "3s", "--users", 300).summary
    assert bot.peak == 300
    assert summary["turns"]["mean_in_flight"] == pytest.approx(300, rel=0.15)
    assert summary["latency"]["min_ms"] >= 250
    assert [band["share"] for band in summary["latency"]["bands"]] == [0, 0, 1]


def test_a_freeze_at_a_fixed_rate_shows_in_the_tail_and_counts_against_the_target(tmp_path):
    class Freezes(FormBot):
        async def before(self, request, body):
            if self.turns == 300:
                time.sleep(2)

    bot = Freezes()
    with serve(bot) as url:
        write_scenario(tmp_path, url, gates=["latency.p99_ms < 500"], load={"rate": 50, "users": 4})
        result = loadeval(tmp_path, "run", "--duration", "10s")
    summary = result.summary
    # Only 4 of 1,500 turns were in flight. The tail comes from the 100 arrivals that waited.
    assert summary["latency"]["p99_ms"] > 1500
    assert len(bot.said) - 1 == 500
    assert summary["coverage"]["stalled_share"] == pytest.approx(0.2, abs=0.05)
    assert (result.status, summary["gates"][0]["status"]) == (1, "fail")


def test_a_target_that_stops_answering_piles_up_no_work_and_loses_no_arrival(tmp_path):
    class Silent(FormBot):
        async def before(self, request, body):
            await asyncio.sleep(60 if self.turns > 3 else 0)

    bot = Silent()
    with serve(bot) as url:
        write_scenario(tmp_path, url, target={"timeout": "500ms"}, load={"rate": 100, "users": 3})
        result = loadeval(tmp_path, "run", "--duration", "3s")
    turns = result.summary["turns"]
    assert (turns["total"], turns["ok"], result.summary["latency"]["count"]) == (300, 0, 300)
    assert turns["errors"] == {"timeout": bot.turns - 3, "dropped": 303 - bot.turns}
    assert result.summary["latency"]["min_ms"] >= 500
    assert result.status == 1


def test_the_same_seed_gives_the_same_dialogues_at_any_concurrency(tmp_path):
    tasks = "food,area\n" + "".join(f"f{n},a{n % 7}\n" for n in range(150))
    (tmp_path / "tasks.csv").write_text(tasks)
    types = {"guided": 1, "checking": 1, "random": 1}
    bot, seen = FormBot(), []
    with serve(bot) as url:
        for seed, users, workers in ((5, 1, 1), (5, 40, 3), (6, 40, 1)):
            write_scenario(
                tmp_path, url, seed=seed, dialogues={"templates": TEMPLATES, "user_types": types}
            )
            out = f"out{len(seen)}"
            loadeval(tmp_path, "eval", "--users", users, "--workers", workers, out=out)
            lines = (tmp_path / out / "results.jsonl").read_text().splitlines()
            seen.append(sorted(map(json.loads, lines), key=lambda line: line["number"]))
    assert seen[0] == seen[1] != seen[2]
    tried = sorted((line["task"]["food"], line["user_type"]) for line in seen[1])
    assert tried == sorted((f"f{n}", user_type) for n in range(150) for user_type in types)
    assert len(bot.said) == 3 * 451  # No session id came twice.


@pytest.mark.parametrize(
    ("file", "slots", "rows"),
    [
        ("multiwoz-db/restaurant_db.json", ["food", "area", "pricerange"], 110),
        ("crosswoz/restaurant_db.json", ["名称", "人均消费"], 951),
    ],
)
def test_public_task_databases_run_against_the_built_in_bot(
    tmp_path, public_data, file, slots, rows
):
    tasks = str(public_data / file)
    target = {"kind": "demo", "options": {"tasks": tasks, "slots": ",".join(slots)}}
    write_scenario(tmp_path, target=target, dialogues={"tasks": tasks, "slots": slots})
    result = loadeval(tmp_path, "eval")
    assert (result.status, result.summary["dialogues"]["ended"]) == (0, rows)
    assert result.summary["dialogues"]["success_rate"] > 0.98
