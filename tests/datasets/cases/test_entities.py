"""Entities as annotation tools write them. Offsets in the expected values were counted by hand."""

import pytest

from loadeval.core.case import Case, Entity
from loadeval.core.errors import InputError
from tests.datasets.helpers import cases_in, loaded, write, write_jsonl

TEXT = "fly to New York now"
PLACED = Entity("city", "New York", 7, 15)
BY_OFFSETS = Entity("city", None, 7, 15)
BY_VALUE = Entity("city", "New York")


def entities_of(folder, text, **row):
    (case,) = cases_in(write_jsonl(folder, {"text": text, **row}), "entities")
    return case.entities


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"label": [[7, 15, "city"]]}, BY_OFFSETS),
        ({"entities": [["city", 7, 15]]}, BY_OFFSETS),
        ({"entities": [["city", "New York"]]}, BY_VALUE),
        ({"entities": [{"label": "city", "start_offset": 7, "end_offset": 15}]}, BY_OFFSETS),
        ({"entities": [{"entity": "city", "startPos": 7, "endPos": 14}]}, BY_OFFSETS),
        ({"entities": [{"category": "city", "offset": 7, "length": 8}]}, BY_OFFSETS),
        ({"label": [{"start": 7, "end": 15, "text": "New York", "labels": ["city"]}]}, PLACED),
        ({"entities": [{"entity": "city", "value": "New York", "start": 7, "end": 14}]}, PLACED),
        (
            {"entities": [{"type": "city", "entity": "New York", "start_idx": 7, "end_idx": 14}]},
            PLACED,
        ),
        ({"entities": [{"type": "city", "text": "New York", "span": [7, 15]}]}, PLACED),
        ({"entities": [{"entityType": "city", "matchText": "New York"}]}, BY_VALUE),
        ({"entities": [{"type": "city", "span": [2, 3]}], "tokens": TEXT.split()}, BY_OFFSETS),
        ({"label": {"city": {"New York": [[7, 14]]}}}, PLACED),
        ({"slots": {"city": "New York", "date": None, "time": "-"}}, BY_VALUE),
        ({"slots": {"city": {"text": "New York", "span": [7, 15]}}}, PLACED),
        ({"slots": "O O B-city I-city O"}, PLACED),
        ({"ner_tags": ["O", "O", "B-city", "I-city", "O"]}, PLACED),
        ({"annot_utt": "fly to [city : New York] now"}, PLACED),
        ({"annot_utt": "fly  to [city : new york] now"}, PLACED),
        ({"entities": "fly to [New York](city) now"}, PLACED),
        ({"entities": "city：New York；"}, BY_VALUE),
    ],
    ids=str,
)
def test_each_spelling_gives_the_entity(tmp_path, row, expected):
    assert entities_of(tmp_path, TEXT, **row) == [expected]


def test_a_marked_copy_of_a_chinese_text_may_have_spaces(tmp_path):
    found = entities_of(tmp_path, "周五九点叫我", annot_utt="[date : 周五] [time : 九点] 叫我")
    assert found == [Entity("date", "周五", 0, 2), Entity("time", "九点", 2, 4)]


def test_typed_pairs_may_list_values_and_be_parted_by_spaces(tmp_path):
    found = entities_of(
        tmp_path, "下午3:30从北京去上海", entities="城市：北京、上海 时间：今天 下午3:30"
    )
    values = [(entity.entity, entity.value) for entity in found]
    assert values == [("城市", "北京"), ("城市", "上海"), ("时间", "今天 下午3:30")]


def test_a_copy_with_no_mark_says_that_there_is_no_entity(tmp_path):
    assert entities_of(tmp_path, "hi there", annot_utt="hi there") == []


def test_roles_and_nested_entities_are_kept(tmp_path):
    child = {"entity": "city", "role": "to", "startPos": 7, "endPos": 14}
    parent = {"entity": "trip", "startPos": 4, "endPos": 14, "children": [child]}
    assert entities_of(tmp_path, TEXT, entities=[parent]) == [
        Entity("trip", None, 4, 15),
        Entity("city", None, 7, 15, role="to"),
    ]


@pytest.mark.parametrize(
    "entity",
    [
        {"entity": "city", "value": "Oslo", "start": 8, "end": 12},
        {"entity": "city", "value": "Oslo", "start": 12, "end": 16},
        {"entity": "city", "value": "the capital", "start": 8, "end": 12},
        {"entity": "city", "value": "the capital", "start": 6, "end": 10},
        {"entity": "city", "startPos": 8, "endPos": 11},
        [8, 12, "city"],
        [6, 10, "city"],
    ],
    ids=str,
)
def test_offsets_after_an_emoji_become_code_points(tmp_path, entity):
    (found,) = entities_of(tmp_path, "😀😀 to Oslo for two nights", entities=[entity])
    assert (found.start, found.end) == (6, 10)


@pytest.mark.parametrize(
    ("text", "entities", "cause"),
    [
        ("😀明天去北京出差", [[5, 7, "city"]], "code points or UTF-16"),
        (TEXT, [{"type": "city", "span": [2, 3]}], "needs the row's `tokens`"),
        (TEXT, [{"type": "city", "text": "Oslo", "start": 7, "end": 11}], "other words"),
        (TEXT, [{"type": "city", "startIndex": 7, "endIndex": 14}], "may or may not"),
        (TEXT, [[7, 99, "city"]], "outside the text"),
        (TEXT, [0, 0, 1, 2, 0], "expected each entity"),
        (TEXT, "O B-city", "2 tags for the 5 tokens"),
        (TEXT, "to [city : Oslo]", "not in the text"),
        (TEXT, "New York", "expected JSON"),
        ("播放爱、死亡", "片名：爱、死亡", "one name or a list"),
    ],
)
def test_what_has_no_one_reading_is_refused(tmp_path, text, entities, cause):
    with pytest.raises(InputError, match=f"line 1: column 'entities': .*{cause}"):
        entities_of(tmp_path, text, entities=entities)


def test_marks_in_the_text_itself_are_labels(tmp_path):
    rows = "fly to [New York](city) now,fly\nhi,greet\nto [Oslo](city),fly\n"
    assert cases_in(write(tmp_path, "c.csv", f"text,intent\n{rows}"))[:2] == [
        Case(TEXT, intent="fly", entities=[PLACED]),
        Case("hi", intent="greet", entities=[]),
    ]


@pytest.mark.parametrize("text", ["[noise] see [this](http://a.test/b)", "open [docs](help) now"])
def test_a_link_in_a_text_is_no_mark(tmp_path, text):
    assert cases_in(write_jsonl(tmp_path, {"text": text, "intent": "a"})) == [
        Case(text, intent="a")
    ]


def test_tokens_stand_for_a_missing_text(tmp_path):
    path = write_jsonl(tmp_path, {"tokens": list("去北京"), "ner_tags": ["O", "B-x", "I-x"]})
    assert cases_in(path, "entities") == [Case("去北京", entities=[Entity("x", "北京", 1, 3)])]


@pytest.mark.parametrize(
    ("function", "column", "keys"),
    [
        ("intent", "entities", {"reply": {"intent": "intent"}}),
        ("intent", "source", {}),
        ("sensitive", "intent", {}),
        ("generation", "number", {"judge": "none"}),
    ],
)
def test_a_column_that_the_suite_does_not_need_never_blocks_it(tmp_path, function, column, keys):
    row = {"text": "hi", "intent": "a", "sensitive": True, column: [{"odd": {}}]}
    found = loaded(write_jsonl(tmp_path, row), function, **keys)
    assert [case.text for case in found.cases] == ["hi"]
    assert "cannot be read" in str(found.readings[0].unused_columns[column])


def test_a_broken_pattern_does_not_block_prompts_that_are_not_judged(tmp_path):
    path = write_jsonl(tmp_path, {"text": "hi", "pattern": "("})
    assert len(cases_in(path, "generation", judge="none")) == 1


@pytest.mark.parametrize(
    ("lines", "text", "entities"),
    [
        ("# text = 开 灯\n1\t开\tO\n2\t \tO\n3\t灯\tB-x\n", "开 灯", [Entity("x", "灯", 2, 3)]),
        ("听 O\nA B-x\n  I-x\nB I-x\n", "听A B", [Entity("x", "A B", 1, 4)]),
        (
            "甲\tB-x\n\u3000\tO\n乙\tI-x\n",
            "甲 乙",
            [Entity("x", "甲", 0, 1), Entity("x", "乙", 2, 3)],
        ),
        ("1 go O\n2   O\n3 Rome B-x\n", "go Rome", [Entity("x", "Rome", 3, 7)]),
    ],
)
def test_a_conll_token_may_be_a_space(tmp_path, lines, text, entities):
    assert cases_in(write(tmp_path, "c.txt", lines), "entities") == [Case(text, entities=entities)]


def test_a_mark_in_a_table_may_number_its_group_as_in_rasas_own_files(tmp_path):
    marked = 'fly to [New York]{"entity": "city", "group": 1} now'
    assert entities_of(tmp_path, marked) == [Entity("city", "New York", 7, 15, group="1")]
