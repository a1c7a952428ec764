"""The order of cases, batches, perturbation and bounded tallies."""

from collections import Counter

import pytest
from pytest import approx

from loadeval.core.errors import InputError
from loadeval.core.window import Window
from loadeval.messages.plain import as_plain
from loadeval.workloads.suite.figures import suite_figures
from tests.workloads.suite.play import converse, make, play

CASES = [{"text": f"文本 {row}", "intent": str(row)} for row in range(10)]
KINDS = ["typo", "add", "drop", "synonym"]
SYNONYMS = {"synonyms": {"fly": ["travel"], "飞往": ["前往"]}}


def read_batch(conversation):
    return {"items": [{"intent": text.split()[1]} for text in conversation.message.texts]}


def test_batches_cover_each_case_once_and_count_their_bytes():
    messages = []
    got = play(
        "intent", CASES, lambda sent: messages.append(sent.message) or read_batch(sent), batch=4
    )
    assert sorted((len(m.texts), m.size) for m in messages) == [(2, 16), (4, 32), (4, 32)]
    assert (got["right"], [line["row"] for line in got["lines"]]) == (10, list(range(1, 11)))


def test_a_batch_of_the_wrong_length_fails_whole_and_a_bad_item_alone():
    got = play(
        "intent",
        CASES,
        lambda conversation: {"items": read_batch(conversation)["items"][:3]},
        batch=4,
    )
    assert (got["right"], got["failed"]) == (2, 8)
    assert got["lines"][0]["error"] == "bad_reply: 3 items for 4 texts"
    items = [{"intent": "0"}, {}, {"intent": "2", "error": "busy"}]
    got = play("intent", CASES[:3], lambda conversation: {"items": items}, batch=3)
    assert (got["right"], got["failed"]) == (1, 2)


def test_case_columns():
    workload, _ = make("intent", [{"text": "x", "intent": "a", "columns": {"lang": "en"}}])
    case = converse(workload, 0, lambda conversation: {"intent": "a"}).case
    assert dict(case) == {"text": "x", "id": 1, "intent": "a", "reject": False, "lang": "en"}
    assert case.get("absent", "") == ""


def test_perturbation_has_its_own_figures():
    cases = [{"text": text, "intent": "a"} for text in ("fly home", "go home", "飞往北京", "42")]
    known = ("fly home", "飞往北京", "前往北京", "42")

    def memorised(conversation):
        return {"intent": "a" if conversation.message.text in known else "b"}

    got = play("intent", cases, memorised, perturb=KINDS, scenario=SYNONYMS)
    assert (got["cases"], got["accuracy"], got["labels"]["a"]["cases"]) == (4, 0.75, 4)
    for kind in KINDS[:3]:
        expected = {"cases": 3, "accuracy": 0, "original_accuracy": 2 / 3, "cost": 2 / 3}
        assert got["perturbed"][kind] == approx(expected)
    expected = {"cases": 2, "accuracy": 0.5, "original_accuracy": 1, "cost": 0.5}
    assert got["perturbed"]["synonym"] == expected


def test_twins_are_seeded_and_keep_their_entities():
    cases = [
        {"text": text, "entities": [{"entity": "e", "start": at, "end": at + 2}]}
        for text, at in (("fly to LA or fly on", 7), ("我飞往北京再飞往别处", 3))
    ]

    def find(conversation):
        at = max(conversation.message.text.find(city) for city in ("LA", "北京"))
        return {"entities": [{"entity": "e", "start": at, "end": at + 2}]}

    def lines(seed):
        options = {"perturb": KINDS, "entity_match": "span", "scenario": SYNONYMS | {"seed": seed}}
        return play("entities", cases, find, passes=30, **options)["lines"]

    first = lines(1)
    assert first == lines(1) != lines(2)
    assert all(line["right"] and line["text"] != line.get("original") for line in first)
    assert Counter(line.get("variant") for line in first) == dict.fromkeys([None, *KINDS], 60)


def test_a_unique_intent_on_every_turn_stays_bounded_with_exact_totals():
    workload, suite = make("intent", CASES)
    window = Window()
    for number in range(12_000):
        converse(
            workload, number, lambda conversation: {"intent": f"{conversation.number}" + "x" * 200}
        )
        if number % 1000 == 999:
            workload.drain(window)
    got = as_plain(suite_figures(window, suite, 10, [100]))
    assert got["wrong"] == window.total("confusions") == 12_000
    assert window.total("labels", "s", "extra") == 12_000
    assert len(got["labels"]) == 111
    assert max(map(len, got["labels"])) == 100
    assert len(workload._cache._distinct) <= 200


def test_too_many_labels_give_no_figures_by_label_rather_than_wrong_ones():
    cases = [{"text": "x", "intent": f"i{row}"} for row in range(10_100)]
    got = play(
        "intent", cases, lambda conversation: {"intent": f"i{conversation.case.row // 2 * 2}"}
    )
    assert (got["recall"], got["labels"], got["macro_f1"]) == (0.5, {}, None)


@pytest.mark.parametrize(
    ("function", "case", "options", "cause"),
    [
        ("rejection", {}, {}, "no case has `reject: true`"),
        ("sensitive", {}, {}, "no case has a `sensitive` label"),
        ("editing", {"turns": [{"text": "x"}]}, {"batch": 2}, "cannot be batched"),
        (
            "entities",
            {"entities": [{"entity": "e", "value": 1}]},
            {"entity_match": "span"},
            "case 1",
        ),
        ("retrieval", {"relevant": {"a": 5000}}, {"gain": "exponential"}, "up to 100"),
        ("intent", {"intent": "a"}, {"perturb": ["synonym"]}, "no text holds any of `synonyms`"),
    ],
)
def test_a_suite_that_would_measure_nothing_is_refused(function, case, options, cause):
    with pytest.raises(InputError, match=cause):
        make(function, [{"text": "x", **case}], **options)
