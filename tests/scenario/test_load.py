import jsonschema
import pytest
from ruamel.yaml import YAML

from loadeval import shipped
from loadeval.core.errors import InputError
from loadeval.run.plan import make_plan
from loadeval.scenario.load import load_scenario
from loadeval.scenario.schema import json_schema

BASE = "dialogues:\n  tasks: tasks.csv\ntarget:\n  url: http://127.0.0.1:1/chat\n"


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ("  timout: 3s", "line 5: target.timout: unknown key 'timout'; did you mean 'timeout'?"),
        ("  kind: rasaa", "did you mean 'rasa'?"),
        ("  timeout: soon", "line 5: target.timeout: 'soon' is not a duration"),
        ("  reply: {slot: a}", "did you mean 'slots'?"),
        ("  reply: {text: 'a[['}", "not a JMESPath expression"),
        ("  request:\n    text: {text}", "put {text} in quotes"),
        ("  request: {a: '{task.fod}'}", "did you mean 'food'?"),
        ("  headers: {A: '${NO_SUCH_VARIABLE}'}", "line 5: target.headers.A: the environment"),
        ("  url: again", "line 5: target.url: this key is given twice"),
        ("load:\n  users: many", "line 6: load.users: expected a whole number, got text"),
        ("load: {users: 0}", "load.users: expected a whole number >= 1"),
        ("load: {think: 3s..1s}", "ends before it starts"),
        ("load: {users: 4, rate: 5, think: 2s}", "needs more than 10 users"),
        ("gates: [latency.p99 < 5]", "'latency' has no 'p99'; did you mean 'p99_ms'?"),
        ("gates: [latency < 5]", "not a number"),
        ("gates: [dialogues.slot_accuracy.fod > 0]", "did you mean 'food'?"),
        ("gates: [turns.errors.timeouts < 1]", "did you mean 'timeout'?"),
        ("gates: [suites.x.recall > 0]", "'suites' has no 'x'"),
        ("gates: [latency.p99_ms under 5]", "line 5: gates[0]: 'latency.p99_ms under 5' is not"),
        ("invariants: [{name: a, isolated: true}]", "put {marker}"),
        ("load: [", "bad YAML"),
        ("  headers: {X-Key:hush}", "put a space after 'X-Key:'"),
        ("gates: [dialogues.success_rate >= 95]", "from 0 to 1; write 95%"),
        ("seed: 99999999999999999999999", "line 5: seed: this number is too large"),
        ('name: "\\ud83d"', "half of a character"),
        pytest.param("system:\n" + "- " * 2000, "deep", id="nested"),
    ],
)
def test_a_mistake_names_the_file_the_place_and_the_cure(saved, more, expected):
    with pytest.raises(InputError) as error:
        make_plan(saved(BASE + more), "run", 60, {})
    assert "s.yaml" in str(error.value)
    assert expected in str(error.value)


def test_aliases_cannot_blow_up(saved):
    levels = [f"    l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(InputError, match="more than 200,000 values"):
        load_scenario(saved(BASE + "  request:\n    l0: &l0 x\n" + "\n".join(levels)))


def test_text_stays_as_typed_and_numbers_may_come_from_the_environment(saved, monkeypatch):
    monkeypatch.setenv("USERS", "7")
    more = "  request: {a: no, b: 12:30, c: 2030-01-01, d: 1.5, e: '$${X}'}\n"
    more += "synonyms: {007: [bond, 1.50]}\nload:\n  users: ${USERS}\n  think: 250ms..1m"
    scenario = load_scenario(saved("\ufeff" + BASE + more))
    assert scenario.target.request == {
        "a": "no",
        "b": "12:30",
        "c": "2030-01-01",
        "d": 1.5,
        "e": "${X}",
    }
    assert scenario.synonyms == {"007": ["bond", "1.50"]}
    assert (scenario.load.users, scenario.load.think.low, scenario.load.think.high) == (7, 0.25, 60)


def test_a_command_that_sends_nothing_needs_no_variable_of_a_drill(saved):
    path = saved(BASE + "drills: [{name: kill, at: 1m, run: [kill, '${NO_SUCH_VARIABLE}']}]")
    assert load_scenario(path, sends=False).drills[0].name == "kill"
    with pytest.raises(InputError, match="NO_SUCH_VARIABLE is not set"):
        load_scenario(path)


def test_every_shipped_scenario_fits_the_schema_and_points_at_loopback():
    jsonschema.Draft202012Validator.check_schema(schema := json_schema())
    validator = jsonschema.Draft202012Validator(schema)
    paths = list(shipped("scenarios").glob("*/loadeval.yaml"))
    assert paths
    for path in paths:
        plain = YAML(typ="safe").load(path)
        validator.validate(plain)
        assert "//127.0.0.1" in plain["target"].get("url", "//127.0.0.1"), path
        assert not validator.is_valid(plain | {"lod": {}}), path
