import pytest

from loadeval.core.errors import InputError
from loadeval.datasets.tasks import load_accounts, load_tasks
from tests.datasets.helpers import said, scenario_with, tasks_in, write, write_jsonl

TABLE = "Food,LEAVEAT,Pin\nthai,9:00,1234\n,,5678\nfish,,\n"


def test_slots_are_spelled_as_the_scenario_spells_them(tmp_path):
    path = write(tmp_path, "t.csv", TABLE)
    tasks = tasks_in(path, slots=["leaveAt", "FOOD"])
    assert tasks.slots == ["leaveAt", "FOOD"]
    assert tasks.rows == [{"FOOD": "thai", "leaveAt": "9:00", "pin": "1234"}, {"FOOD": "fish"}]
    assert said(tasks.reading) == [
        "Columns: Food → slot FOOD, LEAVEAT → slot leaveAt.",
        "Columns not used (not a slot): Pin.",
        "Left out line 3: no slot has a value.",
    ]


def test_by_default_every_column_but_the_secret_is_a_slot(tmp_path):
    path = write(tmp_path, "t.csv", TABLE)
    assert tasks_in(path, secret=["PIN"]).slots == ["food", "leaveat"]
    assert tasks_in(path, templates={"leaveAt": ["at {leaveAt}"]}).slots == [
        "food",
        "leaveAt",
        "pin",
    ]
    gates = ["dialogues.slot_accuracy.Food > 0.9"]
    assert load_tasks(scenario_with(dialogues={"tasks": str(path)}, gates=gates)).slots[0] == "Food"


def test_json_values_become_text(tmp_path):
    row = {"n": 4.0, "x": 4.5, "b": False, "z": 0, "l": ["a", 2], "o": {"k": 1}, "e": [], "u": None}
    assert tasks_in(write_jsonl(tmp_path, row)).rows == [
        {"n": "4", "x": "4.5", "b": "false", "z": "0", "l": "a, 2", "o": '{"k":1}'}
    ]


@pytest.mark.parametrize(
    ("text", "keys", "cause"),
    [
        (TABLE, {"slots": ["fod"]}, "no column 'fod'.*did you mean 'food'"),
        (TABLE, {"secret": ["pn"]}, "no column 'pn', which `secret` names$"),
        ("food,area\n", {}, "no tasks"),
        ("thai,4\nfish,2\n", {}, "the first row may be a task"),
        ("food,area\n,north\n", {"slots": ["food"]}, "no row has a value"),
        (",food,area\nx,thai,north\ny,fish,east\n", {}, "column 1 has no name"),
    ],
)
def test_mistakes(tmp_path, text, keys, cause):
    with pytest.raises(InputError, match=cause):
        tasks_in(write(tmp_path, "t.csv", text), **keys)


def test_the_sections_encoding_outranks_the_scenarios(tmp_path):
    dialogues = {"tasks": str(write(tmp_path, "t.csv", "菜系\n川菜\n", "gb18030"))}
    top = scenario_with(dialogues=dialogues, encoding="gb18030")
    own = scenario_with(dialogues=dialogues | {"encoding": "gb18030"}, encoding="latin-1")
    assert load_tasks(top).rows == load_tasks(own).rows == [{"菜系": "川菜"}]


def test_accounts(tmp_path):
    path = write(tmp_path, "a.csv", "User;Password\nann;007\n")
    scenario = scenario_with(dialogues={"tasks": "x"}, accounts={"data": str(path)})
    assert load_accounts(scenario).rows == [{"user": "ann", "password": "007"}]
    assert load_accounts(scenario_with(dialogues={"tasks": "x"})).rows == []


def test_what_is_left_out_is_told(tmp_path):
    path = write(tmp_path, "t.csv", "Bookings\nfood,people\nthai,4\nfish,2\nTotal,6\n")
    tasks = tasks_in(path)
    assert [row["food"] for row in tasks.rows] == ["thai", "fish"]
    assert said(tasks.reading)[1:] == [
        "Left out line 1: above the header, so a title.",
        "Left out line 5: a row of totals.",
    ]
