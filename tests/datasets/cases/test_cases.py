import json

import pytest

from loadeval.core.case import Case, Entity
from loadeval.core.errors import InputError
from loadeval.datasets.cases.tags import tagged_case
from tests.datasets.helpers import cases_in, loaded, write, write_jsonl


def test_native_lines_and_the_same_table(tmp_path):
    entities = [{"entity": "amount", "value": "50"}]
    rows = [
        {"text": "move 50", "intent": "transfer", "entities": entities, "Lang": "en"},
        {"text": "how tall is the moon", "reject": True, "class": "small_talk"},
        {"text": 42, "intent": ["a", "b"], "keywords": ["x", "y"]},
    ]
    table = (
        "Text\tIntent\tEntities\tReject\tKeywords\tClass\tLang\n"
        f"move 50\ttransfer\t{json.dumps(entities)}\tFALSE\t\t\ten\n"
        "how tall is the moon\t\t\tyes\t\tsmall_talk\n"
        "42\ta | b\t\t\tx, y\n"
    )
    expected = [
        Case(
            "move 50", intent="transfer", entities=[Entity("amount", "50")], columns={"lang": "en"}
        ),
        Case("how tall is the moon", reject=True, class_="small_talk"),
        Case("42", intent=["a", "b"], keywords=["x", "y"]),
    ]
    assert cases_in(write_jsonl(tmp_path, *rows)) == expected
    assert cases_in(write(tmp_path, "cases.csv", table)) == expected


@pytest.mark.parametrize(
    ("function", "text", "expected"),
    [
        ("intent", "Query,Category\nhi,greet", {"intent": "greet"}),
        ("intent", "text,intent,label\nhi,greet,3", {"intent": "greet", "columns": {"label": "3"}}),
        ("intent", "number,text,label\nA1,hi,007", {"intent": "007", "columns": {"number": "A1"}}),
        ("sensitive", "sentence,label\nhi,1", {"sensitive": True}),
        ("similarity", "sentence1,sentence2,label\nhi,yo,1", {"text2": "yo", "similar": True}),
        ("similarity", "text;text2;score\nhi;yo;2,5", {"text2": "yo", "score": 2.5}),
        ("retrieval", "query,relevant\nhi,a|b", {"relevant": ["a", "b"]}),
        ("retrieval", "query\trelevant\nhi\t{'a': 3}", {"relevant": {"a": 3}}),
        ("entities", 'text\tentities\nhi\t{"x": "hi"}', {"entities": [Entity("x", "hi")]}),
        ("generation", 'question,answer\nhi,"[waves] a, b|c"', {"answer": "[waves] a, b|c"}),
        ("reasoning", 'text,number\nhi,"1,234.5"', {"number": 1234.5}),
    ],
)
def test_common_columns_need_no_mapping(tmp_path, function, text, expected):
    assert cases_in(write(tmp_path, "c.csv", text), function) == [Case("hi", **expected)]


def test_mapped_columns_stay_for_placeholders_and_secrets(tmp_path):
    path = write(tmp_path, "c.csv", "Said,class,text\nhi,greet,other\n")
    columns = {"text": "said", "intent": "Class"}
    request = {"x": "{case.Said}"}
    assert cases_in(path, columns=columns, request=request, secret=["class"]) == [
        Case("hi", intent="greet", columns={"said": "hi", "class": "greet", "text": "other"})
    ]


def test_turns(tmp_path):
    path = write_jsonl(tmp_path, {"turns": ["hi", {"Text": "thai", "slots": {"food": "thai"}}]})
    turns = [Case("hi"), Case("thai", slots={"food": "thai"})]
    assert cases_in(path, "multi_turn") == [Case(turns=turns)]


def test_a_split_column(tmp_path):
    path = write(tmp_path, "c.csv", "text,intent,Split\na,x,train\nb,y,Test\n")
    assert [case.text for case in cases_in(path, split="test")] == ["b"]


RASA = """\
nlu:
- intent: no
  examples: |
    - 😀 to [NYC](city) from [la](city:Los Angeles)
    - [两]{"entity": "number", "value": 2}个人 [sic]
    - [Rome][{"entity": "city", "role": "to"}, {"entity": "place"}]
- synonym: New York
  examples: |
    - nyc
- regex: zip
  examples: |
    - [0-9](5)
- intent: faq/hours
  examples:
  - text: |
      when
    metadata: {a: b}
"""


def test_rasa(tmp_path):
    cities = [Entity("city", "New York", 5, 8), Entity("city", "Los Angeles", 14, 16)]
    rome = [Entity("city", "Rome", 0, 4, role="to"), Entity("place", "Rome", 0, 4)]
    assert cases_in(write(tmp_path, "nlu.yml", RASA)) == [
        Case("😀 to NYC from la", intent="no", entities=cities),
        Case("两个人 [sic]", intent="no", entities=[Entity("number", 2, 0, 1)]),
        Case("Rome", intent="no", entities=rome),
        Case("when", intent="faq/hours", entities=[]),
    ]


def test_a_synonym_in_one_of_rasas_files_holds_in_the_others(tmp_path):
    write(tmp_path, "data/a.yml", "nlu:\n- intent: go\n  examples: |\n    - to [NYC](city)\n")
    write(tmp_path, "data/b.yml", "nlu:\n- synonym: New York\n  examples: |\n    - nyc\n")
    assert cases_in(tmp_path / "data")[0].entities == [Entity("city", "New York", 3, 6)]


def test_a_set_that_marks_no_entity_does_not_label_entities(tmp_path):
    path = write(tmp_path, "nlu.yml", "nlu:\n- intent: a\n  examples: |\n    - hi\n")
    assert cases_in(path) == [Case("hi", intent="a")]


@pytest.mark.parametrize(
    ("tokens", "tags", "text", "values"),
    [
        ("a b c", "I-x I-x B-x", "a b c", ["a b", "c"]),
        ("a b c", "B-x I-y O", "a b c", ["a", "b"]),
        ("a b c d", "B-x E-x S-x I-x", "a b c d", ["a b", "c", "d"]),
        ("去 北 京 1 0 天", "O B-x E-x B-y M-y E-y", "去北京10天", ["北京", "10天"]),
        ("播放 Hey Jude 吧", "O B-x I-x O", "播放Hey Jude吧", ["Hey Jude"]),
    ],
)
def test_tags(tokens, tags, text, values):
    case = tagged_case(tokens.split(), tags.split())
    assert (case.text, [entity.value for entity in case.entities]) == (text, values)


def test_conll_2003(tmp_path):
    text = "-DOCSTART- -X- -X- O\n\nEU NNP B-NP B-ORG\n# # O O\n1 CD I-NP O\n\n\nhi UH O O"
    assert cases_in(write(tmp_path, "test.txt", text), "entities") == [
        Case("EU # 1", entities=[Entity("ORG", "EU", 0, 2)]),
        Case("hi", entities=[]),
    ]


@pytest.mark.parametrize(
    ("qrels", "queries"),
    [
        ("1 0 a 2\n1 0 b 0\n", "1\tjazz\n2\trock\n"),
        ("query-id\tcorpus-id\tscore\n1\ta\t2\n1\tb\t0\n", "QID;Query\n1;jazz\n2;rock\n"),
        ("1 0 a 2\n1 0 b 0", '{"_id": "1", "text": "jazz"}\n{"_id": "2", "text": "rock"}'),
    ],
)
def test_qrels(tmp_path, qrels, queries):
    paths = [write(tmp_path, "qrels", qrels), write(tmp_path, "queries", queries)]
    found = loaded(paths[0], "retrieval", queries=str(paths[1]))
    assert found.cases == [Case("jazz", id="1", relevant={"a": 2, "b": 0})]
    assert found.files == paths
    (left_out,) = found.readings[0].left_out
    assert (str(left_out.why), left_out.count) == ("the query has no judgement", 1)


@pytest.mark.parametrize(
    ("qrels", "cause"),
    [
        ("1 0 a 1\n9 0 a 1\n", "no query '9'"),
        ("1 0 a 1\n1 0 a 2\n", "line 2: 'a' already has another grade"),
        ("1 Q0 a 1 0.9 run\n", "line 1: expected `query 0 item grade`"),
    ],
)
def test_broken_qrels(tmp_path, qrels, cause):
    queries = write(tmp_path, "queries.csv", "id,text\n1,jazz\n")
    with pytest.raises(InputError, match=cause):
        cases_in(write(tmp_path, "qrels", qrels), "retrieval", queries=str(queries))


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ("O O\n", "seq.out, line 2: empty"),
        ("O O\nO O\n", "seq.out, line 2: 2 tags for the 1 token$"),
        ("O\nO\n", "seq.out, line 1: 1 tag for the 2 tokens"),
        ("O city\nO\n", "seq.out, line 1: 'city' is not a tag"),
    ],
)
def test_broken_bio(tmp_path, tags, cause):
    write(tmp_path, "seq.in", "a b\nc\n")
    write(tmp_path, "seq.out", tags)
    with pytest.raises(InputError, match=cause):
        cases_in(tmp_path, "entities")


def test_a_split_is_taken_from_every_folder_that_a_pattern_names(tmp_path):
    for corpus in ("atis", "snips"):
        for split in ("dev", "test"):
            write(tmp_path, f"{corpus}/{split}/seq.in", f"{corpus} {split}\n")
            write(tmp_path, f"{corpus}/{split}/label", "greet\n")
    cases = cases_in(tmp_path / "*", split="dev")
    assert [case.text for case in cases] == ["atis dev", "snips dev"]


EARLY = '{"text": "a", "category": "x"}\n' * 1000


@pytest.mark.parametrize(
    ("name", "text", "keys", "cause"),
    [
        ("c.csv", "text,intent\na,x\n\nb,\n", {}, "line 4: it has no label"),
        ("c.csv", "text,intent\n", {}, "no cases"),
        ("c.csv", "hello,greet\nbye,leave\n", {}, "Give the table a header"),
        ("c.csv", "query,question,intent\na,b,c\n", {}, "either 'query' or 'question'"),
        ("c.csv", "text,intent,entites\na,b,[]\n", {}, "did you mean 'entities'"),
        ("c.csv", "text,intent,reject\na,b,maybe\n", {}, "line 2: column 'reject': expected true"),
        ("c.csv", "text,tag\na,b\n", {"columns": {"intent": "tags"}}, "did you mean 'tag'"),
        ("c.csv", "text,intent\na,b\n", {"split": "test"}, "no splits"),
        ("c.csv", "text,intent\na,b\n", {"secret": ["pin"]}, "no column 'pin'"),
        ("c.csv", "text,label\na,1\n", {"function": "rejection"}, "no case has `reject: true`"),
        ("c.csv", "text;number\na;1,234\n", {"function": "reasoning"}, "decimals or thousands"),
        ("c.csv", "text,relevant\na,x:3|y:1\n", {"function": "retrieval"}, "write grades as"),
        ("c.jsonl", '{"text": "a", "entities": [{"value": 1}]}', {}, "line 1: .*`entity`"),
        ("c.jsonl", EARLY + '{"text": "b", "intent": "y"}', {}, "line 1001: earlier rows"),
        ("c.json", '{"train": [["a", "x"]], "val": [["b", "y"]]}', {}, "one of train, val"),
        ("c.json", '{"test": [["a", "x"], ["b"]]}', {}, r"test item 2: expected \[text"),
        ("c.yml", "nlu:\n- intent: a\n  examples: |\n    - x\n    y\n", {}, "line 5: an example"),
        ("c.yml", "nlu:\n- intnet: a\n  examples: |\n    - x\n", {}, "line 2: expected intent"),
        ("c.yml", RASA.replace('"value": 2', "value: 2"), {}, "line 5: bad entity markup"),
        ("c.yml", "nlu:\n- intent: a\n\texamples: x\n", {}, "line 3: not valid YAML"),
        ("c.conll", "a O\nb\n", {}, "line 2: expected a token"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_mistakes_name_the_file_the_place_and_the_cause(tmp_path, name, text, keys, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        cases_in(write(tmp_path, name, text), **keys)
