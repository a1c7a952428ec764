"""Scoring saved results, with no target."""

import json
import re

import pytest
from pytest import approx

from loadeval.core.errors import InputError
from loadeval.messages.plain import as_plain
from loadeval.studies.score import score as scoring
from tests.workloads.suite.play import FAIL, play

CASES = [
    {"id": "q1", "text": "pay Bo", "intent": "pay"},
    {"id": "q2", "text": "查余额", "intent": "007"},
    {"id": "q3", "text": "hello", "intent": "greet"},
    {"id": "q4", "text": "qwfp", "reject": True},
]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def score(tmp_path):
    def scored(results, cases=CASES, function="intent", file="results.txt", **options):
        (tmp_path / "cases.jsonl").write_text(lines(cases))
        (tmp_path / file).write_text(results if isinstance(results, str) else lines(results))
        suite = {"name": "s", "function": function, "data": "cases.jsonl", **options}
        scenario = tmp_path / "loadeval.yaml"
        scenario.write_text(json.dumps({"target": {"kind": "demo"}, "suites": [suite]}))
        return as_plain(scoring.score(scenario, tmp_path / file).suites["s"])

    return scored


@pytest.mark.parametrize(
    ("run", "published"), [("results.test", "out.test.a"), ("results.trunc", "out.test.aqc")]
)
def test_trec_evals_published_figures(score, public_data, tmp_path, run, published):
    folder = public_data / "trec-eval"
    (tmp_path / "queries.csv").write_text("id,text\n301,crime\n302,polio\n303,telescope\n")
    expected = dict(re.findall(r"(\w+)\s+all\s+([\d.]+)", (folder / published).read_text()))
    options = {
        "function": "retrieval",
        "queries": "queries.csv",
        "data": str(folder / "qrels.test"),
    }
    results = (folder / run).read_text()
    got, cut = score(results, **options), score(results, cutoff=10, **options)
    ours = {"recip_rank": got["mrr"], "ndcg_cut_10": cut["ndcg"], "success_5": got["top"]["5"]}
    if run == "results.test":  # the other was published for its first 100 results only
        ours["ndcg"] = got["ndcg"]
    assert ours == approx({key: float(expected[key]) for key in ours}, abs=5e-5)


def test_trec_evals_published_figures_for_graded_labels(score, public_data, tmp_path):
    folder = public_data / "trec-eval"
    (tmp_path / "queries.csv").write_text("id,text\n301,crime\n302,polio\n303,telescope\n")
    options = {"queries": "queries.csv", "data": str(folder / "qrels.rel_level")}
    got = score((folder / "results.test").read_text(), function="retrieval", **options)
    assert got["ndcg"] == approx(0.3894, abs=5e-5)  # out.test.aql


@pytest.mark.parametrize(
    ("results", "options"),
    [
        ("id,intent\nq4,oos\nq2,7\nq1,pay\nq9,pay\n", {}),
        ("\ufeffMy run\n\nText;Prediction\nqwfp;oos\n查余额;7\nPay Bo;pay\nother;pay\n", {}),
        ("id,intent,predicted_intent\nq4,,oos\nq2,007,7\nq1,pay,pay\nq9,a,a\n", {}),
        ("id\tguess\nq4\toos\nq2\t7\nq1\tpay\nq9\tpay\n", {"reply": {"intent": "guess"}}),
        (
            [
                {"text": text, "nlu": {"top": intent}}
                for text, intent in [("qwfp", "oos"), ("查余额", 7), ("pay Bo", "pay"), ("?", "a")]
            ],
            {"reply": {"intent": "nlu.top"}},
        ),
    ],
)
def test_another_tools_output(score, results, options):
    got = score(results, **options)
    assert (got["right"], got["wrong"], got["failed"], got["recall"]) == (2, 1, 1, 1 / 3)
    assert (got["matching"]["missing"], got["matching"]["unmatched"]) == (1, 1)


def test_a_blank_prediction_is_not_filled_from_the_labels_beside_it(score):
    got = score("id,intent,prediction\nq1,pay,\nq3,greet,greet\n")
    assert (got["right"], got["failed"]) == (1, 3)
    case = {"text": "x", "intent": "a", "keywords": ["x"]}
    assert score([case | {"predicted_intent": "a"}], [case])["keywords"]["recall"] == 0


def test_repeated_texts_match_in_order_and_a_second_try_does_not_count(score):
    cases = [{"text": "x", "intent": "a"}, {"text": "x", "intent": "b"}]
    got = score("text,intent\nx,a\nx,c\nx,b\n", cases)
    assert (got["right"], got["matching"]["unmatched"]) == (1, 1)


def test_lists_in_cells(score):
    cases = [
        {"text": "a", "entities": [{"entity": "e", "value": "a"}]},
        {"text": "b", "entities": []},
    ]
    assert score("text;entities\na;{'e': 'a'}\nb;\n", cases, "entities")["right"] == 2
    assert (
        score("text,results\nq,d2|d1\n", [{"text": "q", "relevant": ["d1"]}], "retrieval")["mrr"]
        == 0.5
    )


def test_own_results_give_the_same_figures_after_the_data_is_reordered(score):
    turns = [{"turns": [{"text": "a", "ask": "x"}, {"text": word}], "done": True} for word in "bc"]
    plain = [{key: case[key] for key in case if key != "id"} for case in CASES]
    for function, cases, replies, options in (
        (
            "intent",
            plain,
            [{"intent": "pay"}, FAIL, {"intent": "x"}, {"rejected": 1}],
            {"perturb": ["add"]},
        ),
        ("multi_turn", turns, [{"ask": "x", "done": True}, {"done": True}], {}),
    ):
        played = play(function, cases, replies, **options)
        results = [{"stream": "dialogues", "id": 1}, *played.pop("lines")]
        scored = score(results, cases[::-1], function, **options)
        assert scored.pop("matching")["missing"] == 0
        assert scored == played


@pytest.mark.parametrize(
    ("results", "options", "cause"),
    [
        ("id,label\nq1,pay\n", {}, "no column holds the answers"),
        ("key,intent\nq1,pay\n", {}, "no `id` or `text` column"),
        ("id,intent\nz,pay\n", {}, "no result matches a case"),
        (
            "id,entities\nq1,[{\n",
            {"cases": [CASES[0] | {"entities": []}]},
            "line 2: column 'entities': cannot read `entities` .it looks like JSON, and is not",
        ),
        ("q1 Q0 d 1 0.5 tag\nq1 Q0 e 2\n", {}, "line 2: expected `query Q0"),
        (CASES, {"file": "cases.jsonl"}, "labels of 's', not results"),
    ],
)
def test_results_that_cannot_be_scored(score, results, options, cause):
    with pytest.raises(InputError, match=cause):
        score(results, **options)


def test_saved_answers_are_understood_or_refused_as_replies_are(score):
    cases = [{"text": "a", "sensitive": True}, {"text": "b", "sensitive": False}]
    assert score("text,output\na,不合规\nb,合规\n", cases, "sensitive")["right"] == 2
    assert score("text,output\na,93%\nb,2%\n", cases, "sensitive")["right"] == 2
    with pytest.raises(InputError, match=r"line 3: column 'output': .*`sensitive`.*疑似"):
        score("text,output\na,合规\nb,疑似\n", cases, "sensitive")
    with pytest.raises(InputError, match="no result for 's' holds `intent`"):
        score([{"id": "q1", "output": {"text": "Paid.", "label": "pay"}}])
