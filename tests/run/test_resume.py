"""Whether a run may go on. Records are written directly, so no load is sent and no time passes."""

from contextlib import closing
from copy import deepcopy

import pytest

from loadeval.core.errors import InputError
from loadeval.core.progress import Progress
from loadeval.core.window import Window
from loadeval.record.store import Record, Writer
from loadeval.run.plan import make_plan
from loadeval.run.resume import plan_to_resume
from tests.support.cli import TASKS, write_scenario

PLANNED_S = 60
SCENARIO = {
    "target": {
        "url": "http://${HOST}/${TENANT}/chat",
        "headers": {"Authorization": "Bearer ${TOKEN}", "X-Team": "${TENANT}", "X-Lang": "en"},
        "request": {"text": "{text}", "options": {}},
    },
    "load": {"users": "${USERS}"},
    "dialogues": {
        "opening": ["hello ${TENANT}"],
        "user_types": {"guided": 1},
        "templates": {"food": ["{food} please"]},
    },
    "invariants": [{"name": "keeps it", "forbid": "${TOKEN}"}],
    "gates": ["latency.p99_ms < 200"],
    "watch": [{"name": "bot", "pid": 1234}],
}
VARIABLES = {"HOST": "127.0.0.1:1", "TENANT": "acme", "TOKEN": "first-token", "USERS": "4"}
REMOVED = object()


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for name, value in VARIABLES.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def interrupt(tmp_path):
    """Leaves the folder of a run that stopped after `loaded_s`."""

    def interrupt(loaded_s=10, ended="", command="soak", overrides=None, alter=lambda stored: None):
        path = write_scenario(tmp_path, **SCENARIO)
        manifest = make_plan(path, command, PLANNED_S, overrides or {}).manifest
        alter(manifest.scenario)
        window = Window(start_s=0, end_s=loaded_s, loaded_s=loaded_s)
        with closing(Writer(tmp_path / "out", manifest)) as writer:
            writer.write({"progress": Progress(ended=ended)}, window)
        return tmp_path / "out"

    return interrupt


def change(folder, place, value):
    scenario = section = deepcopy(SCENARIO)
    *parents, key = place.split(".")
    for parent in parents:
        section = section[parent]
    if value is REMOVED:
        del section[key]
    else:
        section[key] = value
    write_scenario(folder.parent, **scenario)


def as_release_0_1_stored_it(stored):
    stored["target"]["url"] = "http://127.0.0.1:1/***/chat"
    stored["target"]["headers"]["X-Team"] = "***"
    stored["invariants"][0]["forbid"] = "first-token"


either_release = pytest.mark.parametrize("alter", [lambda stored: None, as_release_0_1_stored_it])


@either_release
def test_an_unchanged_run_goes_on_under_its_own_manifest_with_real_values(interrupt, alter):
    folder = interrupt(overrides={"users": 3}, alter=alter)
    plan = plan_to_resume(folder, None)
    with Record(folder) as record:
        assert plan.manifest == record.manifest
    assert plan.scenario.load.users == 3
    assert plan.job.scenario["target"]["headers"]["Authorization"] == "Bearer first-token"


@either_release
@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("dialogues.user_types.random", 9),
        ("dialogues.templates.area", ["in the {area}"]),
        ("dialogues.templates.food", REMOVED),
        ("dialogues.opening", ["hello ${TENANT} again"]),
        ("dialogues.patterns", {"done": "booked"}),
        ("target.headers.X-New", "1"),
        ("target.headers.X-Lang", REMOVED),
        ("target.headers.X-Team", "another"),
        ("target.request.extra", None),
        ("target.request.options.fast", True),
        ("target.url", "http://${HOST}/${TENANT}/v2"),
        ("gates", ["latency.p99_ms < 200", "turns.error_rate < 0.5"]),
        ("gates", REMOVED),
        ("invariants", [{"name": "keeps it", "forbid": "${TENANT}x"}]),
        ("synonyms", {"north": ["up"]}),
        ("events", {"allow": {"crash": 1}}),
        ("seed", 2),
    ],
)
def test_every_real_change_is_refused_by_name(interrupt, alter, place, value):
    folder = interrupt(alter=alter)
    change(folder, place, value)
    with pytest.raises(InputError, match=f"`{place.partition('.')[0]}` in .* has changed"):
        plan_to_resume(folder, None)


@either_release
@pytest.mark.parametrize(
    ("name", "value", "section"), [("USERS", "5", "load"), ("HOST", "127.0.0.1:2", "target")]
)
def test_a_number_or_a_host_that_changed_in_the_environment_is_refused(
    interrupt, monkeypatch, alter, name, value, section
):
    folder = interrupt(alter=alter)
    monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=f"`{section}` in"):
        plan_to_resume(folder, None)


def test_a_token_may_be_renewed(interrupt, monkeypatch):
    folder = interrupt()
    monkeypatch.setenv("TOKEN", "second-token")
    assert plan_to_resume(folder, None).scenario.invariants[0].forbid == "second-token"


@pytest.mark.parametrize(
    ("place", "value"),
    [("watch", [{"name": "bot", "pid": 99}]), ("seed", 1), ("target.timeout", "10000ms")],
)
def test_a_new_pid_or_a_default_written_out_is_no_change(interrupt, place, value):
    folder = interrupt()
    change(folder, place, value)
    assert plan_to_resume(folder, None)


def test_a_key_that_a_later_release_added_is_no_change_until_it_is_set(interrupt):
    def before_the_keys_existed(stored):
        del stored["bands_ms"], stored["dialogues"]["max_turns"], stored["invariants"][0]["allow"]

    folder = interrupt(alter=before_the_keys_existed)
    assert plan_to_resume(folder, None)
    change(folder, "dialogues.max_turns", 5)
    with pytest.raises(InputError, match="`dialogues` in"):
        plan_to_resume(folder, None)


def test_changed_data_are_refused(interrupt, tmp_path):
    folder = interrupt()
    (tmp_path / "tasks.csv").write_text(TASKS + "korean,east\n")
    with pytest.raises(InputError, match=r"tasks\.csv has changed"):
        plan_to_resume(folder, None)


def test_a_moved_scenario_must_be_named(interrupt, tmp_path):
    folder = interrupt()
    (tmp_path / "loadeval.yaml").unlink()
    with pytest.raises(InputError, match="--scenario"):
        plan_to_resume(folder, None)
    (moved := tmp_path / "moved").mkdir()
    assert plan_to_resume(folder, write_scenario(moved, **SCENARIO)).scenario.folder == str(moved)


@pytest.mark.parametrize(
    ("ended", "goes_on"),
    [("interrupted", True), ("error", True), ("finished", False), ("gate", False), ("cap", False)],
)
def test_only_a_run_that_was_cut_short_goes_on(interrupt, ended, goes_on):
    assert bool(plan_to_resume(interrupt(ended=ended), None)) == goes_on


def test_a_run_killed_after_its_last_window_is_recorded_as_finished(interrupt):
    folder = interrupt(loaded_s=PLANNED_S)
    assert plan_to_resume(folder, None) is None
    with Record(folder) as record:
        assert record.state("progress", Progress).ended == "finished"


def test_an_eval_cannot_be_resumed(interrupt):
    with pytest.raises(InputError, match="run it again"):
        plan_to_resume(interrupt(command="eval"), None)
