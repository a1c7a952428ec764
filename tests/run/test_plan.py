import hashlib

import pytest

from loadeval.core.errors import InputError
from loadeval.run.plan import make_plan
from loadeval.run.plan_checks import check_rate
from tests.support.cli import TASKS, write_scenario

URL = "http://127.0.0.1:1"


def plan_of(folder, planned_s=60, url=URL, **sections):
    return make_plan(write_scenario(folder, url, **sections), "soak", planned_s, {})


@pytest.mark.parametrize(
    ("mode", "given_s", "planned_s", "window_s"),
    [("online", 3600, 3600, 1), ("online", None, 604_800, 10), ("offline", None, 259_200, 10)],
)
def test_the_length_of_the_run_and_of_its_windows(tmp_path, mode, given_s, planned_s, window_s):
    manifest = plan_of(tmp_path, given_s, mode=mode).manifest
    assert (manifest.planned_s, manifest.window_s) == (planned_s, window_s)


def test_the_manifest_identifies_the_data(tmp_path):
    (file,) = plan_of(tmp_path).manifest.data
    assert (file.name, file.rows, file.bytes) == ("tasks.csv", 4, len(TASKS))
    assert file.sha256 == hashlib.sha256(TASKS.encode()).hexdigest()


def test_no_worker_is_left_without_a_user_and_an_engine_has_one_worker(tmp_path, monkeypatch):
    monkeypatch.setattr("loadeval.run.plan.usable_cores", lambda: 8)
    assert plan_of(tmp_path, load={"workers": "auto"}).workers == 7
    assert plan_of(tmp_path, load={"workers": "auto", "users": 3}).workers == 3
    engine = {"kind": "process", "command": ["cat"]}
    assert plan_of(tmp_path, url=None, target=engine, load={"workers": 4}).workers == 1


def test_secret_columns_and_those_named_like_credentials_are_secrets(tmp_path):
    (tmp_path / "accounts.csv").write_text("user,Password\nalice,hush-hush\n")
    sections = {"accounts": {"data": "accounts.csv"}, "dialogues": {"secret": ["AREA"]}}
    secrets = plan_of(tmp_path, **sections).job.secrets
    assert set(secrets) == {"hush-hush", "north", "south", "east", "west"}


@pytest.mark.parametrize(
    ("sections", "cause"),
    [
        ({"target": {"request": {"a": "{account.id}"}}}, "the accounts have no such column"),
        ({"target": {"request": {"a": "{case.text}"}}}, "the cases have no such column"),
        ({"dialogues": {"templates": {"fod": ["x"]}}}, "'fod' is not a slot; did you mean 'food'"),
        ({"load": {"think": "1m"}}, "think is longer than the run"),
    ],
)
def test_a_scenario_that_cannot_run_is_refused(tmp_path, sections, cause):
    with pytest.raises(InputError, match=cause):
        plan_of(tmp_path, **sections)


def test_a_case_has_its_own_fields_as_columns_and_no_others(tmp_path):
    (tmp_path / "cases.csv").write_text("text,intent\nhello,greet\n")
    suite = {"name": "nlu", "function": "intent", "data": "cases.csv"}
    plan_of(tmp_path, suites=[suite | {"request": {"a": "{case.id}"}}])
    with pytest.raises(InputError, match="the cases have no such column"):
        plan_of(tmp_path, suites=[suite | {"request": {"a": "{case.columns}"}}])


def test_a_rate_needs_a_user_for_everyone_who_is_thinking(tmp_path):
    scenario = plan_of(tmp_path, load={"users": 12, "rate": 2, "think": "2s"}).scenario
    check_rate(scenario, dialogue_turns=3)
    with pytest.raises(InputError, match="more than 16 users"):
        check_rate(scenario, dialogue_turns=4)
