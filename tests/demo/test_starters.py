import json
import subprocess
import sys

import jsonschema
import pytest
from ruamel.yaml import YAML
from typer.testing import CliRunner

from loadeval import shipped
from loadeval.cli import app
from loadeval.core.errors import InputError
from loadeval.demo.starters import write_starter
from loadeval.scenario.load import load_scenario

KINDS = sorted(path.parent.name for path in shipped("scenarios").glob("*/loadeval.yaml"))


@pytest.mark.parametrize("kind", KINDS)
def test_every_starter_loads_has_its_data_and_fits_the_schema(kind, tmp_path):
    assert "loadeval check" in write_starter(kind, tmp_path)
    path = tmp_path / "loadeval.yaml"
    scenario = load_scenario(path)
    data = [suite.data for suite in scenario.suites]
    data += [scenario.dialogues.tasks] if scenario.dialogues else []
    assert all(list(tmp_path.glob(name)) for name in data)
    schema = tmp_path / path.read_text().splitlines()[0].partition("$schema=")[2]
    validator = jsonschema.Draft202012Validator(json.loads(schema.read_text()))
    validator.validate(YAML(typ="safe").load(path))


@pytest.mark.parametrize("name", ["loadeval.yaml", "tasks.csv"])
def test_nothing_is_written_when_a_file_is_in_the_way(name, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        write_starter("booking-en", tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "mine"}


@pytest.mark.parametrize(("kind", "hint"), [("pyton", "did you mean 'python'"), ("..", "choose")])
def test_an_unknown_kind_is_refused(kind, hint, tmp_path):
    with pytest.raises(InputError, match=hint):
        write_starter(kind, tmp_path)


@pytest.mark.parametrize(
    ("kind", "dialogues", "accuracy"),
    [
        ("booking-zh", 3 * 22, []),
        ("process", 0, [1]),
        ("python", 0, [1]),
        ("data-formats", 0, [1] * 7),
        # Its engine misses a hint, and obeys a passenger's remark.
        ("in-car-zh", 3 * 10, [26 / 28]),
    ],
)
def test_a_starter_passes_as_it_stands(kind, dialogues, accuracy, tmp_path):
    write_starter(kind, tmp_path)
    command = [sys.executable, "-m", "loadeval", "eval", "--out", "run"]
    subprocess.run(command, cwd=tmp_path, check=True)
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert [suite["accuracy"] for suite in summary["suites"].values()] == pytest.approx(accuracy)
    if dialogues:
        figures = summary["dialogues"]
        assert (figures["ended"], figures["success_rate"]) == (dialogues, 1)


def test_the_command_writes_into_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(app, ["init", "process"])
    assert result.exit_code == 0 and "loadeval check" in result.output
    assert load_scenario(tmp_path / "loadeval.yaml").target.kind == "process"


def test_the_grafana_folder_is_copied_whole(tmp_path):
    def contents(folder):
        return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}

    write_starter("grafana", tmp_path)
    assert contents(tmp_path / "grafana") == contents(shipped("grafana")) != {}
