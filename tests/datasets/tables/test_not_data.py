"""Units, totals, signatures and marks are left out, and rows that only look like them are not."""

import pytest

from loadeval.core.errors import InputError
from loadeval.datasets.tasks import load_accounts
from tests.datasets.helpers import read_table, said, scenario_with, tasks_in, write, write_jsonl

HEADER, BODY = "city,people,budget\n", "Oslo,4,25.5\nRome,2,30\n"


def table(tmp_path, text):
    return read_table(write(tmp_path, "t.csv", text))


@pytest.mark.parametrize(
    "units", [",-,EUR", "单位,人,元", "/,（位）,（万元）", "Unit:,persons,[k€]", ",,$", "-,-,-"]
)
def test_a_row_of_units(tmp_path, units):
    found = table(tmp_path, f"{HEADER}{units}\n{BODY}")
    assert [row["city"] for row in found.rows] == ["Oslo", "Rome"]
    assert found.said == ["Left out line 2: a row of units."]


@pytest.mark.parametrize(
    ("foot", "why"),
    [
        ("Total,6,55.5", "a row of totals"),
        ("合计,6,55.50", "a row of totals"),
        ("合 计,,￥55.5", "a row of totals"),
        ("总计：,7,60", "a row of totals"),
        ("\nGrand total,7,60", "a row of totals"),
        ("共计 2 条,,", "a row of totals"),
        (",Average,27.75", "a row of totals"),
        ("编制：甲,审核：乙,", "a sign-off row"),
        ("编制：甲    审核：乙    日期：2024-05-01,,", "a sign-off row"),
        ("编制,甲,审核", "a sign-off row"),
        ("制表人：甲,2024-05-01,", "a sign-off row"),
        ("\n审核：乙,2024-05-01,", "a sign-off row"),
        ("Prepared by,Li,", "a sign-off row"),
        ("Reviewed by: Li,,Date: 1 May", "a sign-off row"),
        ("备注：价格含税,,", "a note under the table"),
        ("CITY,People,Budget", "it repeats the columns' names"),
        ("\n" * 500 + "x,,", "a stray cell far below the table"),
    ],
    ids=lambda text: text.strip()[:20],
)
def test_the_foot_of_a_table(tmp_path, foot, why):
    found = table(tmp_path, f"{HEADER}{BODY}{foot}\n")
    assert [row["city"] for row in found.rows] == ["Oslo", "Rome"]
    assert found.said == [f"Left out line {4 + foot.count(chr(10))}: {why}."]


@pytest.mark.parametrize(
    ("foot", "cities"),
    [
        ("编制,审核,批准\n甲,乙,丙", []),
        ("编制：甲,审核：乙,\n日期：5月1日,日期：5月2日,", []),
        ("编制：甲,审核：乙,\nRiga,1,10", ["Riga"]),
    ],
)
def test_the_row_under_a_sign_off_row(tmp_path, foot, cities):
    found = table(tmp_path, f"{HEADER}{BODY}\n{foot}\n")
    assert [row["city"] for row in found.rows] == ["Oslo", "Rome", *cities]


def test_subtotals_and_the_foot_of_each_page(tmp_path):
    page = f"{HEADER}{BODY}小计,6,55.5\n编制：甲,审核：乙,\n"
    found = table(tmp_path, page * 2 + "合计,12,111\n")
    assert [row["city"] for row in found.rows] == ["Oslo", "Rome"] * 2
    assert "Left out lines 4, 9, 11: a row of totals." in found.said


@pytest.mark.parametrize(
    ("text", "doubted"),
    [
        ("brand,litres\nShell,30\nBP,25\nTotal,40\n", 4),
        ("brand,area\nShell,north\nTotal,east\n", None),
        ("op,n\nadd,7\nsum,2\nadd,3\nsum,5\n", 3),
        ("text,label\nhi,0\nbye,1\n总计,1\n", 4),
        ("text,intent\nhi,greet\ntotal,ask_total\n", None),
        ("text,intent\n你好,问候\n审核：我的订单过了吗,查询\n", 3),
        ("text,intent\n你好,问候\n批准,审核\n", 3),
        ("text,intent\nhi,greet\n\nNote: buy milk,remind\n", 4),
        ("text,reject\nhi,no\ntotal,\nbye,no\n", 3),
        ("text,reject\nhi,\nasdf,yes\nsignature,\n", 4),
        ("text,intent\nhi,greet\nprepared by whom?,ask_chef\n", None),
        ("role,city\n申请人,北京\n审核人,上海\n", 3),
        ("city,currency\n,EUR\nOslo,NOK\n", None),
        ("city,people\n,any\nOslo,4\n", 2),
        ("size,people\nM,2\nL,4\n", None),
        ("text\nhi\ntext\n", 3),
        ("text,intent\n-,symbol\n/,symbol\n", None),
    ],
)
def test_a_row_that_only_looks_the_part_is_read(tmp_path, text, doubted):
    found = table(tmp_path, text)
    assert len(found.rows) == len(text.replace("\n\n", "\n").splitlines()) - 1
    doubts = [sentence.partition(":")[0] for sentence in found.said]
    assert doubts == ([f"Check line {doubted}"] if doubted else [])


def test_json_from_a_sheet_keeps_no_totals(tmp_path):
    rows = [{"food": food, "n": n} for food, n in (("thai", 4), ("fish", 2), ("Total", 6))]
    assert len(tasks_in(write_jsonl(tmp_path, *rows)).rows) == 2


def test_a_markdown_table(tmp_path):
    found = table(tmp_path, "| a | b |\n|---|:---:|\n| x | y |\n")
    assert found.rows == [{"a": "x", "b": "y"}]


def test_a_remark_beside_the_table(tmp_path):
    found = table(tmp_path, "city,people,,\nOslo,4,,ask Li\nRome,2,,\nRiga,1,,\n")
    assert found.rows[0] == {"city": "Oslo", "people": "4"}
    assert found.said == ["Columns not used (remarks beside the table): unnamed column 4."]


@pytest.mark.parametrize(
    ("name", "numbers", "is_slot"),
    [
        ("序号", ["1.1", "1.2"], False),
        ("No.", [1, 2], False),
        ("#", [1, 3], False),
        ("", [7, 0], False),
        ("Unnamed: 0", [0, 1], False),
        ("No.", [4, 2], True),
        ("No.", [101, 102], True),
        ("people", [1, 2], True),
    ],
)
def test_row_numbers(tmp_path, name, numbers, is_slot):
    path = write(tmp_path, "t.csv", f"{name},city\n{numbers[0]},Oslo\n{numbers[1]},Rome\n")
    assert tasks_in(path).slots == ([name.lower()] if is_slot else []) + ["city"]


def test_a_column_that_the_scenario_names_is_a_slot_whatever_it_holds(tmp_path):
    path = write(tmp_path, "t.csv", "index,city\n1,Oslo\n2,Rome\n")
    assert tasks_in(path, templates={"index": ["{index}"]}).slots == ["index", "city"]


def test_marks_for_none(tmp_path):
    text = "city,food,parking,code\nOslo,－,有,NA\nRome,无,无,N/A\nRiga,thai,／,none\n-,/,,\n"
    tasks = tasks_in(write(tmp_path, "t.csv", text))
    assert tasks.rows == [
        {"city": "Oslo", "parking": "有", "code": "NA"},
        {"city": "Rome", "parking": "无"},
        {"city": "Riga", "food": "thai", "code": "none"},
    ]
    assert "no value: 3, the first at line 2." in said(tasks.reading)[3]


def test_a_failed_formula_is_refused_only_where_it_is_used(tmp_path):
    path = write(tmp_path, "t.csv", "city,price\nOslo,4\nRome,#REF!\n")
    assert len(tasks_in(path, slots=["city"]).rows) == 2
    with pytest.raises(InputError, match=r"line 3: column 'price' holds the .* error #REF!"):
        tasks_in(path)


def test_accounts_keep_their_marks_and_lose_their_signatures(tmp_path):
    path = write(tmp_path, "a.csv", "user,password\nann,-\n\n编制：甲,审核：乙\n")
    scenario = scenario_with(dialogues={"tasks": "x"}, accounts={"data": str(path)})
    assert load_accounts(scenario).rows == [{"user": "ann", "password": "-"}]


def test_an_empty_object_under_an_empty_line_is_no_task(tmp_path):
    tasks = tasks_in(write(tmp_path, "t.jsonl", '{"a": "x"}\n{"a": "y"}\n\n{"a": null}\n'))
    assert (tasks.rows, tasks.reading.left_out[0].first) == ([{"a": "x"}, {"a": "y"}], [4])
