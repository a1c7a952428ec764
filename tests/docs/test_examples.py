"""Each example in the manual is one that loadeval accepts.

The tutorial and the guides are also followed to the letter, in test_guides.py.
"""

import json
import re
import shlex

import pytest
from ruamel.yaml import YAML
from typer.main import get_command

from loadeval.cli import app
from loadeval.scenario.load import load_scenario
from tests.docs.pages import PAGES, blocks_of

BLOCKS = [block for page in PAGES for block in blocks_of(page)]


def each(*languages):
    blocks = [block for block in BLOCKS if block.language in languages]
    return pytest.mark.parametrize("block", blocks, ids=[block.place for block in blocks])


@each("yaml")
def test_keys_make_a_valid_scenario(block, tmp_path, monkeypatch):
    for name in re.findall(r"\$\{(\w+)}", block.text):
        monkeypatch.setenv(name, "http://127.0.0.1/secret" if "URL" in name else "a-secret-value")
    keys = YAML(typ="safe").load(block.text)
    # Most examples show only the keys that their section is about.
    target = keys.setdefault("target", {})
    if "kind" not in target:
        target.setdefault("url", "http://127.0.0.1:8000/chat")
    if "dialogues" in keys or keys.keys().isdisjoint({"suites", "replay"}):
        keys.setdefault("dialogues", {}).setdefault("tasks", "tasks.csv")
    path = tmp_path / "loadeval.yaml"
    path.write_text(json.dumps(keys, ensure_ascii=False), "utf-8")
    assert load_scenario(path).weights


@each("sh", "console")
def test_commands_have_their_options(block):
    commands = get_command(app).commands
    for line in re.findall(r"(?:^|\$ |&& )loadeval ([^&#\n]+)", block.text, re.MULTILINE):
        name, *words = shlex.split(line)
        known = {option for parameter in commands[name].params for option in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= known


@each("json")
def test_json_is_valid(block):
    assert all(json.loads(line) for line in block.text.splitlines())


@each("python")
def test_python_is_valid(block):
    assert compile(block.text, block.place, "exec").co_names


def test_every_command_is_in_the_reference():
    [page] = (page for page in PAGES if page.name == "commands.md")
    text = page.read_text("utf-8")
    assert [name for name in get_command(app).commands if f"`{name}" not in text] == []
