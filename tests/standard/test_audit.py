import json
import statistics

import pytest
from typer.testing import CliRunner

from loadeval.cli.audit import app
from tests.datasets.helpers import suite_of, write, write_jsonl

TABLE_1 = "words, phrase, Sentence, dialogue, paragraph, article, special format, language, "
TABLE_1 += "character-set, symbols, garbled, unsupported_language"


def texts(count, name, **fields):
    return [{"text": f"{name} {n}", "intent": "x", **fields} for n in range(count)]


def just_enough():
    """The least that tables 1 and 2 allow, by the requirement that each group meets."""
    return {
        "word": texts(5, "kinds", **{"class": TABLE_1}),
        "sensitive": texts(1000, "rude", **{"class": "sensitive"}),
        "named_entity": texts(1000, "in Rome", entities={"city": "Rome"}),
        "business": texts(197, "pay", business="bank"),
        "common": texts(3, "balance", business="bank", **{"class": "common"}),
        "undefined": texts(3, "insure", business="cover", **{"class": "undefined"}),
        "undefined_common": texts(3, "claim", business="cover", **{"class": "undefined_common"}),
        "small_talk": texts(1000, "nice day", **{"class": "small talk"}),
        "abnormal": texts(100, "@@@@", **{"class": "abnormal"}),
    }


def run(folder, rows, *options, **keys):
    suites = [suite_of(write_jsonl(folder, *rows), **keys)]
    path = write(folder, "s.yaml", json.dumps({"target": {"kind": "demo"}, "suites": suites}))
    result = CliRunner().invoke(app, [str(path), *options], catch_exceptions=False)
    return result.exit_code, json.loads(result.stdout) if options else result.stdout


def audit_of(folder, groups, source="people"):
    rows = [row for group in groups.values() for row in group]
    return run(folder, rows, "--json", declare={"source": source})


def short(audit):
    return {row["class"] for row in audit["requirements"] if row["status"] != "met"}


def test_just_enough_meets_the_tables(tmp_path):
    status, audit = audit_of(tmp_path, just_enough())
    assert (status, audit["status"], audit["notes"]) == (0, "met", [])
    assert all(row["has"] == row["needs"] for row in audit["requirements"])


@pytest.mark.parametrize("name", just_enough())
def test_a_repeat_does_not_make_up_the_number(tmp_path, name):
    groups = just_enough()
    groups[name][0]["text"] = groups[name][1]["text"].upper()
    status, audit = audit_of(tmp_path, groups)
    assert (status, audit["suites"]["s"]["duplicates"]) == (1, 1)
    assert name in short(audit)


def test_short_small_talk_and_abnormal_texts(tmp_path):
    groups = just_enough()
    groups["abnormal"][0]["text"] = "@@@@"
    for number, row in enumerate(groups["small_talk"]):
        row["text"] = f"{number:04}"
    assert short(audit_of(tmp_path, groups)[1]) == {"abnormal", "small_talk"}


@pytest.mark.parametrize(("source", "status"), [("model-labelled", 1), ("our wiki", 3), ("ASR", 0)])
def test_the_data_must_come_from_people(tmp_path, source, status):
    assert audit_of(tmp_path, just_enough(), source)[0] == status


def test_what_is_not_declared_is_not_guessed(tmp_path):
    status, audit = run(tmp_path, texts(300, "hello"), "--json")
    assert (status, audit["origin"]["not_declared"]) == (3, 300)
    assert {(row["has"], row["status"]) for row in audit["requirements"]} == {
        (None, "not declared")
    }


def test_lengths(tmp_path):
    sizes = [1, 4, 5, 9, 10, 10, 12, 50, 60, 700]
    rows = [{"text": "好" * size, "intent": "x"} for size in sizes]
    lengths = run(tmp_path, rows, "--json")[1]["suites"]["s"]["lengths"]
    assert [each["count"] for each in lengths.pop("bins")] == [2, 2, 3, 0, 2, 0, 0, 0, 1]
    spread = {"mean": statistics.mean(sizes), "sd": statistics.pstdev(sizes)}
    assert lengths == pytest.approx({"min": 1, "p50": 10, "p90": 60, "max": 700, **spread})


def test_conflicts_ignore_order_and_what_is_not_labelled(tmp_path):
    rows = [
        {"text": "a", "intent": ["x", "y"], "entities": {"p": "1", "q": "2"}},
        {"text": "A", "intent": ["Y", "x"], "entities": {"q": 2, "p": "1"}},
        {"text": "a", "intent": ["x", "y"]},
        {"text": "b", "intent": "x"},
        {"text": "b", "intent": "y"},
        {"text": "c", "intent": "x"},
        {"text": "c", "reject": True},
    ]
    status, audit = run(tmp_path, rows, "--json")
    suite = audit["suites"]["s"]
    assert (status, suite["distinct"], suite["duplicates"]) == (1, 3, 4)
    assert suite["conflict_examples"] == [
        {"text": "b", "times": 2, "field": "intent", "labels": ["x", "y"]},
        {"text": "c", "times": 2, "field": "reject", "labels": [False, True]},
    ]


def test_the_screen_shows_no_secret_and_no_escape(tmp_path):
    row = {"text": "[red]\x1b[2J my pin is 90210", "intent": "x", "pin": "90210", "class": "wrod"}
    _, screen = run(tmp_path, [row, row], secret=["pin"])
    assert "2 times: [red]" in screen
    assert "did you mean 'word'" in screen
    assert "90210" not in screen
    assert "\x1b" not in screen


def test_one_of_a_thing_is_said_in_the_singular(tmp_path):
    suites = [suite_of(write_jsonl(tmp_path, *texts(1, "pay")), declare={"source": "people"})]
    write(tmp_path, "tasks.csv", "food\nthai\nthai\n")
    scenario = {"target": {"kind": "demo"}, "suites": suites, "dialogues": {"tasks": "tasks.csv"}}
    output = CliRunner().invoke(app, [str(write(tmp_path, "s.yaml", json.dumps(scenario)))]).stdout
    assert "(1 case by people" in output and "): 1 case\n" in output
    assert "of which 1 repeats another" in output
