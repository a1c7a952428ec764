"""Dialogues written a turn to a row, and chat logs."""

import pytest

from loadeval.core.case import Case
from loadeval.core.errors import InputError
from tests.datasets.helpers import cases_in, loaded, write, write_jsonl


def texts_of(cases):
    return ["".join(turn.text for turn in case.turns or [case]) for case in cases]


@pytest.mark.parametrize(
    "table",
    [
        "id,text,answer\nD1,a,x\nD1,b,x\nD2,c,x\n",
        "用例编号,用户输入,预期回复\nD1,a,-\n,b,x\nD2,c,x\n",
        "轮次,text,answer\n第一轮,a,\n第二轮,b,x\n第一轮,c,x\n",
        "id,turn,text,answer\n1,0,a,x\n2,1,b,x\n3,0,c,x\n",
        "turn,text,answer\nTurn 1,a,x\nTurn 2,b,x\n/,c,x\n",
        "dialogue_id,turn,text,answer\nD1,2,b,x\nD2,1,c,x\nD1,1,a,x\n",
        "session_id,role,text,answer\nD1,user,a,\nD1,bot,z,\nD1,user,b,x\nD2,user,c,x\n",
    ],
)
def test_rows_are_joined_into_dialogues(tmp_path, table):
    cases = cases_in(write(tmp_path, "c.csv", table), "multi_turn")
    assert texts_of(cases) == ["ab", "c"]
    assert cases[0].turns[-1].answer == "x"


def test_a_dialogue_has_its_first_rows_id_and_declarations(tmp_path):
    table = "id,业务,turn,text,槽位\nD1,天气,1,a,city=北京\n,,2,b,city：上海；date：明天\n"
    (case,) = cases_in(write(tmp_path, "c.csv", table), "multi_turn")
    assert (case.id, case.business) == ("D1", "天气")
    assert [turn.slots for turn in case.turns] == [
        {"city": "北京"},
        {"city": "上海", "date": "明天"},
    ]


@pytest.mark.parametrize(
    ("function", "table", "keys"),
    [
        ("reasoning", "id,text,answer\n1,a,x\n1,b,x\n", {}),
        ("multi_turn", "id,text,answer\n1,a,x\n1,b,x\n", {"columns": {"dialogue": None}}),
        ("intent", "轮次,text,intent\n1,a,x\n2,b,x\n", {"columns": {"turn": None}}),
        ("intent", "轮次,text,intent\n3,a,x\n3,b,x\n", {}),
        ("intent", "turn,text,intent\nleft,a,x\nright,b,x\n", {}),
    ],
)
def test_rows_that_stand_alone_stay_apart(tmp_path, function, table, keys):
    assert texts_of(cases_in(write(tmp_path, "c.csv", table), function, **keys)) == ["a", "b"]


@pytest.mark.parametrize(
    ("function", "table", "cause"),
    [
        ("intent", "轮次,text,intent\n1,a,x\n2,b,x\n", "line 3: column '轮次' .*multi_turn"),
        ("multi_turn", "turn,text,answer\n2,b,x\n1,a,x\n", "line 2: column 'turn' must number"),
        ("multi_turn", "session,turn,text,answer\nD,1,a,x\nD,1,b,x\n", "each once"),
        ("multi_turn", "turn,text,answer\nlast,a,x\n", "must number"),
        ("multi_turn", "turn,text,number\n1,a,1\n2,b,many\n", "line 3: column 'number'"),
        ("multi_turn", "session,role,text,answer\nD,Ann,a,x\n", "line 2: column 'role'"),
    ],
)
def test_turns_that_make_no_dialogue_are_refused(tmp_path, function, table, cause):
    with pytest.raises(InputError, match=cause):
        cases_in(write(tmp_path, "c.csv", table), function)


def said(role, content):
    return {"role": role, "content": content}


@pytest.mark.parametrize(
    "row",
    [
        {"turns": ["a", "b"]},
        {
            "messages": [
                said("system", "z"),
                said("user", "a"),
                said("assistant", None),
                said("user", "b"),
            ]
        },
        {"messages": [said("user", [{"type": "text", "text": "a"}]), said("user", "b")]},
        {"prompt": [said("user", "a"), said("assistant", "z"), said("user", "b")]},
        {
            "conversations": [
                {"from": who, "value": text}
                for who, text in zip(["human", "gpt", "human"], "azb", strict=True)
            ]
        },
    ],
    ids=["turns", "messages", "parts", "prompt", "ShareGPT"],
)
@pytest.mark.parametrize("copies", [1, 2])
def test_a_chat_log_gives_what_its_user_said(tmp_path, row, copies):
    cases = cases_in(write_jsonl(tmp_path, *[row] * copies), "generation", judge="none")
    assert cases == [Case(turns=[Case("a"), Case("b")])] * copies


def test_the_assistants_side_of_a_log_is_no_label(tmp_path):
    path = write_jsonl(tmp_path, {"messages": [said("user", "a"), said("assistant", "z")]})
    with pytest.raises(InputError, match=r"no label.*`judge: none`"):
        cases_in(path, "generation")
    (note,) = loaded(path, "generation", judge="none").readings[0].notes
    assert "Only the user's messages" in str(note)


def test_a_log_of_one_message_fits_a_function_that_takes_one_text(tmp_path):
    path = write_jsonl(tmp_path, {"messages": [said("user", "a")], "intent": "x"})
    assert cases_in(path) == [Case("a", intent="x")]


def test_turns_may_lie_side_by_side(tmp_path):
    path = write(tmp_path, "c.csv", "q1,q2,q3,answer\na,b,,x\n")
    assert texts_of(cases_in(path, "multi_turn", columns={"turns": "[q1, q2, q3]"})) == ["ab"]


def test_a_row_that_does_not_fit_may_be_a_turn_and_is_refused(tmp_path):
    path = write(tmp_path, "c.csv", "".join(f"D{n // 2},a,x\n" for n in range(40)) + "D19,b,c,x\n")
    with pytest.raises(InputError, match="line 41: 4 cells"):
        cases_in(path, "multi_turn", columns={"id": 1, "text": 2, "answer": 3})
