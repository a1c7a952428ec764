"""Against Rasa 3.6, running the bot of the `rasa` starter."""

import asyncio
import json
import shutil
import subprocess
import time
from contextlib import contextmanager
from itertools import cycle, islice
from random import uniform
from statistics import mean, median
from urllib.parse import urlsplit
from uuid import uuid4

import psutil
import pytest

from loadeval import shipped
from tests.support.cli import finish, free_port, loadeval, start, wait_until, write_scenario
from tests.targets.kinds.real import ENV, program, running

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
STARTER = shipped("scenarios") / "rasa"
TOKEN = "s3cr3t+tok/en"
DIALOGUES = {
    "opening": ["I want to book a table"],
    "slots": ["food", "area", "pricerange"],
    "templates": {"food": ["I would like {food} food"], "area": ["in the {area}"]},
    "tasks": str(STARTER / "tasks.csv"),
}


@pytest.fixture(scope="module")
def bot(tmp_path_factory):
    folder = shutil.copytree(STARTER / "bot", tmp_path_factory.mktemp("rasa") / "bot")
    subprocess.run([program("LOADEVAL_RASA"), "train"], cwd=folder, env=ENV, check=True)
    return folder


@contextmanager
def serving(bot):
    url = f"http://127.0.0.1:{(port := free_port())}"
    options = f"run --enable-api -i 127.0.0.1 -p {port} --connector rest --auth-token {TOKEN}"
    with running([program("LOADEVAL_RASA"), *options.split()], bot, f"{url}/version") as process:
        yield {"kind": "rasa", "url": url, "token": TOKEN}, psutil.Process(process.pid)


@pytest.fixture(scope="module")
def server(bot):
    with serving(bot) as started:
        yield started


@pytest.fixture
def rasa(server):
    return server[0]


def test_the_starter_passes_with_every_user_type_and_both_suites(rasa, tmp_path):
    loadeval(tmp_path, "init", "rasa")
    path = tmp_path / "loadeval.yaml"
    text = path.read_text().replace("http://127.0.0.1:5005", rasa["url"])
    path.write_text(text.replace("# token:", "token:"))
    env = {"RASA_TOKEN": TOKEN}
    assert "s3cr3t" not in loadeval(tmp_path, "check", env=env).output
    result = loadeval(tmp_path, "run", "--duration", "30s", env=env)
    summary = result.summary
    assert result.status == 0, result.output
    by_type = summary["dialogues"]["by_user_type"]
    assert [figures["success_rate"] for figures in by_type.values()] == [1, 1, 1]
    assert summary["suites"]["intents"]["cases"] and summary["suites"]["entities"]["cases"]


def test_it_works_without_the_api(rasa, bot, tmp_path):
    target = {"kind": "rasa", "api": False, "domain": str(bot / "domain.yml")}
    dialogues = DIALOGUES | {"slots": ["pricerange", "area", "food"]}  # not the order asked
    write_scenario(tmp_path, rasa["url"], target=target, dialogues=dialogues)
    summary = loadeval(tmp_path, "eval").summary
    assert summary["untimed_requests"] == {}
    assert summary["dialogues"]["mean_length"] == 8
    assert summary["dialogues"]["success_rate"] is None


def test_intent_figures_agree_with_rasa_test(rasa, bot, tmp_path, public_data):
    cases = tmp_path / "cases.yml"
    rows = json.loads((public_data / "clinc150/data_full.json").read_text())["test"]
    text = (STARTER / "cases.yml").read_text()
    for theirs, ours in [
        ("greeting", "greet"),
        ("goodbye", "goodbye"),
        ("restaurant_reservation", "book_table"),
    ]:
        text += f"  - intent: {ours}\n    examples: |\n"
        text += "".join(f"      - {said}\n" for said, label in rows if label == theirs)
    cases.write_text(text)
    command = [program("LOADEVAL_RASA"), "test", "nlu", "-u", cases, "--no-plot", "--out", tmp_path]
    subprocess.run(command, cwd=bot, env=ENV, check=True)
    report = json.loads((tmp_path / "intent_report.json").read_text())
    # `rasa test` looks past a fallback, to the intent that it replaced.
    past = {"intent": "intent_ranking[?name != 'nlu_fallback'] | [0].name"}
    suite = {"function": "intent", "data": "cases.yml"}
    suites = [suite | {"name": "past", "reply": past}, suite | {"name": "plain"}]
    write_scenario(tmp_path, target=rasa, suites=suites)
    ours = loadeval(tmp_path, "eval").summary["suites"]
    print(report["accuracy"], report["macro avg"], ours["plain"]["accuracy"])
    assert ours["past"]["accuracy"] == pytest.approx(report["accuracy"])
    assert ours["past"]["macro_f1"] == pytest.approx(report["macro avg"]["f1-score"])
    assert ours["plain"]["top"]["1"] == pytest.approx(report["accuracy"])


async def plain_client(url, users, think, seconds):
    """The latencies of the same turns, in ms. On bare sockets: a library adds most of 1 ms."""
    rows = [line.split(",") for line in (STARTER / "tasks.csv").read_text().splitlines()[1:]]
    took, end = [], time.monotonic() + seconds
    head = b"POST /webhooks/rest/webhook HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n"

    def turns(first):
        for food, area, price in islice(cycle(rows), first, None):
            sender = uuid4().hex
            for text in (
                *DIALOGUES["opening"],
                f"I would like {food} food",
                f"in the {area}",
                price,
            ):
                yield json.dumps({"sender": sender, "message": text}).encode()

    async def user(number):
        reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
        for body in turns(number):
            await asyncio.sleep(uniform(*think))
            if time.monotonic() > end:
                break
            sent = time.perf_counter()
            writer.write(head % len(body) + body)
            assert b'"text"' in await reader.readuntil(b"}]")
            took.append((time.perf_counter() - sent) * 1000)
        writer.close()

    await asyncio.gather(*map(user, range(users)))
    return took


def test_latency_is_that_of_a_plain_client_beside_it(rasa, tmp_path):
    write_scenario(tmp_path, target=rasa, dialogues=DIALOGUES, load={"users": 4, "think": "0..0.4"})
    run = start(tmp_path, "run", "--duration", "40s")
    wait_until((tmp_path / "out").exists)
    plain = median(asyncio.run(plain_client(rasa["url"], 4, (0, 0.4), 40)))
    ours = finish(run, tmp_path).summary["latency"]["p50_ms"]
    print(ours, plain)
    assert ours == pytest.approx(plain, rel=0.1)


def test_tracker_reads_do_not_flatter_a_saturated_server(server, tmp_path):
    rasa, process = server
    write_scenario(tmp_path, target=rasa, dialogues=DIALOGUES, load={"users": 8})
    ratios = []
    for turn in range(7):
        before = sum(process.cpu_times()[:2])
        summary = loadeval(tmp_path, "run", "--duration", "5s", out=f"out{turn}").summary
        between = sum(process.cpu_times()[:2])
        plain = mean(asyncio.run(plain_client(rasa["url"], 8, (0, 0), 5)))
        # Scaled by the CPU that the server got, which other programs may change between the two.
        scale = (between - before) / (sum(process.cpu_times()[:2]) - between)
        ratios.append(summary["latency"]["mean_ms"] / plain * scale)
    print(ratios)
    assert 0.95 < median(ratios) < 1.15  # serving the tracker adds about a tenth to its work


def test_the_causes_name_the_foods_that_it_cannot_hear(rasa, tmp_path, public_data):
    dialogues = DIALOGUES | {
        "tasks": str(public_data / "multiwoz-db/restaurant_db.json"),
        "templates": {"food": ["I would like {food} food", "{food} please"]},
    }
    write_scenario(tmp_path, target=rasa, dialogues=dialogues)
    figures = loadeval(tmp_path, "run", "--duration", "60s").summary["dialogues"]
    causes = figures.pop("causes")
    print(figures["ended"], figures["success_rate"], figures["outcomes"], causes["templates"])
    for row in causes["values"]:
        print(row["value"], [(t["template"], t["stated"], t["missed"]) for t in row["templates"]])
    never = {row["value"] for row in causes["values"] if row["accuracy"] == 0}
    assert never >= {"gastropub", "international", "seafood"}
    assert causes["templates"][0]["template"] == "{food} please"


def test_one_long_session_slows_turn_by_turn(rasa, tmp_path):
    dialogues = DIALOGUES | {"dialogues_per_session": 10_000}
    write_scenario(tmp_path, target=rasa, dialogues=dialogues, load={"users": 1})
    summary = loadeval(tmp_path, "run", "--duration", "45s").summary
    print(rows := summary["latency"]["by_turn"], summary["dialogues"]["outcomes"])
    assert summary["turns"]["failed"] == 0
    assert rows[-1]["turn"] > 50 and rows[-1]["mean_ms"] > 3 * rows[3]["mean_ms"]


def test_a_short_soak_finds_the_growth_of_its_tracker_store(bot, tmp_path):
    with serving(bot) as (rasa, _):  # a used server first fills the memory that it has freed
        write_scenario(tmp_path, target=rasa, dialogues=DIALOGUES)
        result = loadeval(tmp_path, "soak", "--duration", "2m", timeout=300)
    print(result.output)
    watched = result.summary["stability"]["resources"]
    (rss,) = (watched[name]["rss"] for name in result.summary["run"]["watched"])
    assert (result.status, rss["verdict"]) == (1, "growing")
    assert result.summary["turns"]["failed"] == 0
