"""Pointing into JSON, columns by position, and the shapes that other tools' files have."""

import json

import pytest

from loadeval import shipped
from loadeval.core.case import Case, Entity, names_meant
from loadeval.core.errors import InputError
from loadeval.datasets.cases.load import load_cases
from loadeval.scenario.load import load_scenario
from loadeval.standard.requirements import DataInventory
from tests.datasets.helpers import cases_in, loaded, write, write_jsonl

HI, BYE = {"text": "hi", "intent": "greet"}, {"text": "bye", "intent": "leave"}


def pairs_in(folder, document, **keys):
    cases = cases_in(write(folder, "c.json", json.dumps(document, indent=1)), **keys)
    return [(case.text, case.intent) for case in cases]


@pytest.mark.parametrize(
    ("suite", "size", "text", "entities"),
    [
        ("luis", 5, "will it rain in Oslo tomorrow", [("city", 16, 20), ("date", 21, 29)]),
        ("dialogflow", 3, "wake me at 6 am", [("time", 11, 15)]),
        ("doccano", 4, "will it rain in Oslo tomorrow", [("city", 16, 20), ("date", 21, 29)]),
        ("massive", 4, "will it rain in Oslo tomorrow", [("city", 16, 20), ("date", 21, 29)]),
        ("slurp", 4, "will it rain in Oslo tomorrow", [("city", 16, 20), ("date", 21, 29)]),
        ("cluener", 3, "后天从南京去深圳", [("date", 0, 2), ("city", 3, 5), ("city", 6, 8)]),
        ("lcqmc", 4, "七点叫醒我", []),
    ],
)
def test_the_shipped_examples(suite, size, text, entities):
    scenario = load_scenario(shipped("scenarios") / "data-formats/loadeval.yaml")
    cases = load_cases(scenario, next(each for each in scenario.suites if each.name == suite)).cases
    found = [(entity.entity, entity.start, entity.end) for entity in cases[0].entities or ()]
    assert (len(cases), cases[0].text, found) == (size, text, entities)


@pytest.mark.parametrize(
    ("document", "keys"),
    [
        ({"rasa_nlu_data": {"common_examples": [HI], "regex_features": [{"name": "a"}]}}, {}),
        ({"name": "app", "intents": [{"name": "greet"}], "utterances": [HI]}, {}),
        ({"version": 1, "data": [HI]}, {}),
        ({"examples": [HI]}, {}),
        ({"data": [{"paragraphs": [{"qas": [HI]}]}]}, {}),
        ({"train": [BYE], "test": [HI]}, {}),
        ({"train": [BYE], "dev": [HI]}, {"split": "dev"}),
        ({"测试 集": [{"a": {"rows": [HI]}}]}, {}),
        ({"a": [HI, BYE]}, {"rows": "a[?intent == 'greet']"}),
        ({"id": "y", "name": "greet", "userSays": [{"id": "x", "data": [{"text": "hi"}]}]}, {}),
        (
            {
                "intents": [
                    {"displayName": "greet", "trainingPhrases": [{"parts": [{"text": "hi"}]}]}
                ]
            },
            {},
        ),
        ([{"intent": "greet", "examples": [{"text": "hi"}]}], {}),
        (
            {"intents": [{"tag": "greet", "patterns": ["hi"]}]},
            {"columns": {"intent": "tag", "examples": "patterns"}},
        ),
        (
            [{"data": {"text": "hi"}, "intent": {"name": "greet"}}],
            {"columns": {"text": "data.text", "intent": "intent.name"}},
        ),
        (
            [{"turns": ["hi", "bye"], "a": "gr", "b": "eet"}],
            {"columns": {"text": "turns[0]", "intent": "join('', [a, b])"}},
        ),
        ([["greet", "hi"]], {"columns": {"text": "2", "intent": "1"}}),
        ([HI | {"meta": {"set": "a"}}, BYE], {"split": "a", "columns": {"split": "meta.set"}}),
    ],
    ids=lambda value: str(value)[:30],
)
def test_rows_and_columns_are_found_inside_json(tmp_path, document, keys):
    assert pairs_in(tmp_path, document, **keys) == [("hi", "greet")]


@pytest.mark.parametrize(
    ("document", "keys", "cause"),
    [
        ({"a": [HI], "b": {"c": [BYE]}}, {}, "set `rows` to one of 'a', 'b.c'"),
        ([{"group": 1, "items": [HI]}], {}, r"like `rows: '\[\].items\[\]'`"),
        ([{"intent": "greet", "says": ["hi"]}], {}, "like `columns: {examples: says}`"),
        ([{"intent": "a", "text": ["hi", "yo"]}], {}, "not a list.*{examples: text}"),
        ([{"intent": "a", "data": [{"text": "hi"}, {"text": "yo"}]}], {}, "not a list"),
        ([{"text": "hi", "intent": {"name": "a"}}], {}, "point into it"),
        ([HI], {"columns": {"entities": "a.b"}}, "`columns.entities` finds nothing at 'a.b'"),
        ([HI], {"columns": {"text": "a.b"}}, "`columns.text` finds nothing"),
        ([HI], {"columns": {"text": "abs(text)"}}, "item 1: `abs.text.` fails"),
        ([HI | {"partition": "test"}], {"split": "tset"}, "no split 'tset'; did you mean 'test'"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_refusal_says_where_to_point(tmp_path, document, keys, cause):
    with pytest.raises(InputError, match=cause):
        pairs_in(tmp_path, document, **keys)


@pytest.mark.parametrize(
    "header", ["", "sentence\tlabel\n", "0\t1\t2\n"], ids=["none", "words", "numbers"]
)
def test_columns_by_position(tmp_path, header):
    margin = "7\t" if header.startswith("0") else ""
    path = write(tmp_path, "c.tsv", f"{header}{margin}hi\tgreet\n{margin}bye\tleave\n")
    cases = cases_in(path, columns={"text": "1", "intent": "2"})
    assert [(case.text, case.intent) for case in cases] == [("hi", "greet"), ("bye", "leave")]


def test_a_files_name_may_be_its_label(tmp_path):
    write(tmp_path, "say_greet.txt", "hi, you\nhello, all\n")
    cases = cases_in(tmp_path / "say_*.txt", columns={"text": "1", "intent": "$file"})
    assert cases == [Case("hi, you", intent="greet"), Case("hello, all", intent="greet")]


def test_the_account_names_each_column_and_the_rows_of_other_splits(tmp_path):
    rows = [HI | {"partition": part, "answer": "yo"} for part in ("train", "test")]
    (reading,) = loaded(write_jsonl(tmp_path, *rows), split="test").readings
    assert reading.columns == {"text": "text", "intent": "intent", "partition": "split"}
    assert list(reading.unused_columns) == ["answer"]
    assert (reading.rows, reading.left_out[0].first) == (1, [1])


def test_a_column_can_be_kept_from_filling_its_field(tmp_path):
    path = write_jsonl(tmp_path, HI | {"slots": {"a": "b"}})
    assert cases_in(path, columns={"entities": None})[0].entities is None


def test_a_chinese_test_sheet(tmp_path):
    table = (
        "用例编号,文本类别,业务,测试文本,预期意图,槽位,是否拒识,来源,预期结果\n"
        "T1,单句、常用文本,天气,北京天气,天气｜出行,city：北京,否,人工编写,播报天气\n"
        "T2,闲聊,/,你好呀,/,无,是,大模型生成,不作答\n"
    )
    first, second = cases = cases_in(write(tmp_path, "c.csv", table))
    assert (first.id, first.intent, first.entities) == (
        "T1",
        ["天气", "出行"],
        [Entity("city", "北京")],
    )
    assert (second.business, second.intent, second.entities, second.reject) == (
        None,
        None,
        [],
        True,
    )
    inventory = DataInventory()
    for case in cases:
        inventory.add(case, case.text, len(case.text), {})
    assert inventory.lengths("sentence") == inventory.lengths("common", "天气") == [4]
    assert (inventory.lengths("small_talk"), inventory.notes()) == ([3], [])
    assert (inventory.origin().people, inventory.origin().model) == (1, 1)


@pytest.mark.parametrize(
    ("label", "given", "meant"),
    [
        ("flight#fare", {"fare", "flight"}, ["flight", "fare"]),
        ("天气、闹钟", {"天气"}, ["天气", "闹钟"]),
        ("flight#fare", {"flight#fare"}, ["flight#fare"]),
        ("flight#fare", {"hotel"}, ["flight#fare"]),
        ("C#", {"c"}, ["C#"]),
    ],
)
def test_a_joined_label_is_split_only_for_a_reply_that_gives_its_parts(label, given, meant):
    assert names_meant(label, given) == meant


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("2*625=<<2*625=1250>>1250\n#### 1,250", {"number": 1250}),
        ("So it fell. #### -3.5\n", {"number": -3.5}),
        ("Both are.\n#### yes", {"answer": "yes"}),
        ("#### Title\nIts body.", {"answer": "#### Title\nIts body."}),
    ],
)
def test_a_worked_solution_expects_only_its_result(tmp_path, answer, expected):
    path = write_jsonl(tmp_path, {"question": "q", "answer": answer})
    assert cases_in(path, "reasoning") == [Case("q", **expected)]


def test_a_comma_in_a_cell_of_forbidden_words_is_refused(tmp_path):
    table = 'text,forbids\na,"{}"\n'
    assert (
        cases_in(write(tmp_path, "c.csv", table.format("1,000")), "generation")[0].forbids
        == "1,000"
    )
    with pytest.raises(InputError, match="line 2: column 'forbids': a comma may join"):
        cases_in(write(tmp_path, "c.csv", table.format("sorry, error")), "generation")


def test_a_mark_for_none_is_an_intent_if_the_suite_rejects_by_it(tmp_path):
    path = write(tmp_path, "c.csv", "text,intent\na,无\n")
    assert cases_in(path, reject_intents=["无"]) == [Case("a", intent="无")]


def test_prompts_with_no_header_are_refused_with_the_position_to_give(tmp_path):
    path = write(tmp_path, "c.txt", "name a river\nand another, please\n")
    with pytest.raises(InputError, match=r"columns: \{text: 1}"):
        cases_in(path, "generation", judge="none")
