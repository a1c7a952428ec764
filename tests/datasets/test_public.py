"""Every public set loads with the count that a plain reading of its file gives."""

import csv
import json
import re

import pytest

from loadeval.core.case import Entity
from loadeval.core.errors import InputError
from tests.datasets.helpers import cases_in, loaded, tasks_in, write


def spans_hold_their_values(cases):
    return all(c.text[e.start : e.end] == e.value for c in cases for e in c.entities)


def test_task_databases(public_data):
    paths = sorted(public_data.glob("*/*_db.json"))
    assert len(paths) == 8
    for path in paths:
        tasks = tasks_in(path)
        assert (len(tasks.rows), tasks.reading.left_out) == (len(json.loads(path.read_bytes())), [])


def test_banking77(public_data):
    path = public_data / "banking77/test.csv"
    with path.open(encoding="utf-8") as file:
        rows = [(row["text"].strip(), row["category"]) for row in csv.DictReader(file)]
    assert [(case.text, case.intent) for case in cases_in(path)] == rows
    assert len(rows) == 3080


def test_clinc150(public_data):
    path = public_data / "clinc150/data_full.json"
    cases = cases_in(path)
    assert (len(cases), sum(case.reject for case in cases)) == (5500, 1000)
    assert len({case.intent for case in cases if not case.reject}) == 150
    assert len(cases_in(path, split=["train", "oos_train"])) == 15100


def test_jsts(public_data):
    path = public_data / "jsts/valid-v1.3.json"
    rows = map(json.loads, path.read_bytes().splitlines())
    expected = [(row["sentence1"], row["sentence2"], row["label"]) for row in rows]
    assert [(c.text, c.text2, c.score) for c in cases_in(path, "similarity")] == expected


@pytest.mark.parametrize(
    "name", ["rasa-helpdesk/nlu.yml", "rasa-zh-faq/nlu.yml", "rasa-zh-faq/rasa_faq.yml"]
)
def test_rasa(public_data, name):
    examples, block = [], None
    for line in (public_data / name).read_text("utf-8").splitlines():
        if found := re.match(r" *- (intent|synonym|regex|lookup):", line):
            block = found[1]
        elif block == "intent" and re.match(r" *- ", line):
            examples.append(line)
    cases = cases_in(public_data / name)
    assert len(cases) == len(examples) > 0
    marks = sum(len(re.findall(r"\][({]", line)) for line in examples)
    assert sum(len(case.entities or ()) for case in cases) == marks


def test_a_folder_of_rasa_files(public_data):
    files = loaded(public_data / "rasa-zh-faq").files
    assert [path.name for path in files] == ["nlu.yml", "rasa_faq.yml"]


def test_snips(public_data):
    for path in public_data.glob("snips2017/*.json"):
        if "full" not in path.name:
            cases = cases_in(path)
            assert len(cases) == path.read_text("utf-8").count('"data"')
            assert sum(len(c.entities) for c in cases) == path.read_text("utf-8").count('"entity"')
            assert spans_hold_their_values(cases)
    assert len(cases_in(public_data / "snips2017/validate_*.json")) == 700


def test_the_snips_file_that_is_not_utf8(public_data):
    path = public_data / "snips2017/train_PlayMusic_full.json"
    data = path.read_bytes()
    at = data.index(b"\xed")
    line = data[:at].count(b"\n") + 1
    with pytest.raises(
        InputError, match=f"line {line}: byte 0xed at offset {at} .*the rest is UTF-8"
    ):
        cases_in(path)


@pytest.mark.parametrize("split", ["dev", "test"])
def test_bio_agrees_with_seqeval(public_data, split):
    from seqeval.metrics.sequence_labeling import get_entities

    folder = public_data / "snips-bio" / split
    texts, tags = ((folder / n).read_text("utf-8").splitlines() for n in ("seq.in", "seq.out"))
    cases = cases_in(folder)
    assert len(cases) == 700
    assert cases == cases_in(folder.parent, split=split)
    for case, text, line in zip(cases, texts, tags, strict=True):
        tokens = text.split()
        expected = [
            (name, " ".join(tokens[a : b + 1])) for name, a, b in get_entities(line.split())
        ]
        assert [(entity.entity, entity.value) for entity in case.entities] == expected


def test_xsid(public_data):
    path = public_data / "xsid/en.test.conll"
    cases = cases_in(path)
    assert len(cases) == 500
    assert sum(len(case.entities) for case in cases) == path.read_text("utf-8").count("\tB-")
    assert spans_hold_their_values(cases)
    assert (cases[1].text, cases[1].intent) == ("Do I need a sweater?", "weather/find")
    assert cases[1].entities == [Entity("weather/attribute", "sweater", 12, 19)]


@pytest.mark.parametrize("name", ["qrels.test", "qrels.rel_level"])
def test_qrels(public_data, tmp_path, name):
    path = public_data / "trec-eval" / name
    queries = write(tmp_path, "queries.csv", "id,text\n301,a\n302,b\n303,c\n")
    cases = cases_in(path, "retrieval", queries=str(queries))
    rows = [line.split() for line in path.read_text().splitlines()]
    held = [(c.id, item, grade) for c in cases for item, grade in c.relevant.items()]
    assert held == [(query, item, int(grade)) for query, _, item, grade in rows]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("rasa-helpdesk/domain.yml", "no `nlu` list"),
        ("rasa-zh-faq/responses.yml", "no `nlu` list"),
        ("banking77/categories.json", "item 1: expected an object"),
        ("clinc150/domains.json", "no column is called text"),
        ("trec-eval/qrels.test", "need `queries`"),
        ("trec-eval/results.test", "no column is called text"),
    ],
)
def test_files_that_hold_no_cases(public_data, name, cause):
    with pytest.raises(InputError, match=cause):
        cases_in(public_data / name)
