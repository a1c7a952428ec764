"""`eval` takes each task with each type of user."""

import json
from collections import Counter

import pytest

from tests.support.virtual import Simulation


@pytest.mark.parametrize("workers", [1, 3])
def test_eval_takes_each_task_once_with_each_type_that_has_a_weight(tmp_path, workers):
    cities = ["Oslo", "Rome", "Riga", "Bern", "Lima", "Doha"]
    (tmp_path / "tasks.csv").write_text("\n".join(["city", *cities]))
    weights = {"guided": 100, "checking": 1, "custom": 0, "random": 0.01}
    load = {"users": 4, "workers": workers}
    result = Simulation(tmp_path, dialogues={"user_types": weights}, load=load).eval()
    lines = map(json.loads, (result.folder / "results.jsonl").read_text().splitlines())
    assert Counter((line["task"]["city"], line["user_type"]) for line in lines) == {
        (city, user_type): 1 for city in cities for user_type in ("guided", "checking", "random")
    }
    assert result.summary["dialogues"]["ended"] == 18 and result.verdict == "pass"
