"""The targets that the manual shows, against the real Bot Framework, Gradio, Chainlit and Rasa."""

import re
import shutil
import subprocess
from urllib.parse import urlsplit

import pytest
from ruamel.yaml import YAML

from loadeval import shipped
from tests.support.cli import free_port
from tests.targets.kinds.real import ENV, ROOT, framework, hold_returns, program, running

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
CHAINLIT = "chainlit run app.py -h --host 127.0.0.1 --port {port}"


def target_in_manual(page, word, url):
    """The first example that holds the word, pointed at the server."""
    text = (ROOT / "docs/reference" / page).read_text()
    examples = re.findall(r"```yaml\n(.*?)```", text, re.DOTALL)
    example = next(example for example in examples if word in example)
    assert len(example.splitlines()) <= 12
    target = YAML(typ="safe").load(example)["target"]
    return target | {"url": url + urlsplit(target["url"]).path}


@pytest.mark.parametrize(
    ("name", "command", "page", "word", "failure"),
    [
        ("botframework", "python bot.py", "receive.md", "serviceUrl", "http_500"),
        ("gradio", "python app.py", "receive.md", "gradio_api", "target_error"),
        ("chainlit", CHAINLIT, "socketio.md", "client_message", "target_error"),
    ],
    ids=["botframework", "gradio", "chainlit"],
)
def test_a_framework_holds_the_dialogue_and_its_failure_is_a_failed_turn(
    name, command, page, word, failure, tmp_path
):
    quiet = {"GRADIO_ANALYTICS_ENABLED": "False", "TRACELOOP_TELEMETRY": "false"}
    with framework(name, tmp_path, *command.split(), env=quiet) as url:
        target = target_in_manual(page, word, url)
        healthy = hold_returns(tmp_path, target)
        shutil.rmtree(tmp_path / "out")
        planted = hold_returns(tmp_path, target, templates={"reason": ["fail, as it is {reason}"]})
    assert (healthy["dialogues"]["success_rate"], healthy["turns"]["failed"]) == (1, 0)
    assert planted["dialogues"]["success_rate"] == 0
    assert set(planted["turns"]["errors"]) == {failure}


def test_rasa_holds_its_dialogue_over_socketio(tmp_path):
    starter, rasa, port = shipped("scenarios") / "rasa", program("LOADEVAL_RASA"), free_port()
    bot, url = shutil.copytree(starter / "bot", tmp_path / "bot"), f"http://127.0.0.1:{port}"
    subprocess.run([rasa, "train"], cwd=bot, env=ENV, check=True)
    asks = {"food": "kind of food", "area": "part of town", "pricerange": "price range"}
    slots = {
        "pricerange": r"Booked: (\w+)",
        "food": r"Booked: \w+ (.+) in",
        "area": r"in the (\w+)",
    }
    dialogues = {
        "tasks": str(starter / "tasks.csv"),
        "opening": ["I want to book a table"],
        "templates": {"food": ["I would like {food} food"], "area": ["in the {area}"]},
        "patterns": {"ask": asks, "slots": slots, "done": "Booked"},
    }
    with running([rasa, *f"run -i 127.0.0.1 -p {port} --connector socketio".split()], bot, url):
        summary = hold_returns(tmp_path, target_in_manual("socketio.md", "5005", url), **dialogues)
    assert (summary["dialogues"]["success_rate"], summary["turns"]["failed"]) == (1, 0)
