"""`score` with a model for a judge, which is a stand-in on loopback."""

import asyncio
import csv
import json

import pytest

from loadeval.core.errors import InputError
from loadeval.studies.score.score import score
from loadeval.studies.score.show import show_scores
from loadeval.workloads.judge.prompts import Prompts
from tests.support.model import model_server, plain_judge, tagged

CASES = [{"text": f"Capital {n}?", "answer": city} for n, city in enumerate(["Paris", "Oslo"])]


def scored(folder, cases, results, judge=plain_judge, people="human"):
    async def answer(request):
        return judge((await request.json())["messages"][-1]["content"])

    async def run():
        async with model_server(answer) as url:
            suite = {"name": "s", "function": "generation", "data": "cases.jsonl"}
            suite["judge"] = {"url": url, "model": "m"}
            (folder / "s.yaml").write_text(
                json.dumps({"target": {"kind": "demo"}, "suites": [suite]})
            )
            paths = folder / "s.yaml", folder / "results.jsonl"
            return await asyncio.to_thread(score, *paths, None, people)

    for name, rows in (("cases", cases), ("results", results)):
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return asyncio.run(run())


def test_agreement_counts_every_result_and_the_score_each_case_once(tmp_path):
    rows = [(0, "In Paris.", "Yes"), (1, "Oslo!", True), (0, "The city of light", 1)]
    rows += [(1, "Not Oslo", "no"), (1, "Rome", 0), (1, "Bergen", None)]
    results = [{"text": f"Capital {n}?", "output": said, "human": by} for n, said, by in rows]
    scores = scored(tmp_path, CASES, results)
    suite = scores.suites["s"]
    assert (scores.verdict, suite.cases, suite.accuracy) == ("pass", 2, 1)
    assert (suite.agreement.compared, suite.agreement.share) == (5, 3 / 5)
    assert (suite.agreement.wrongly_accepted, suite.agreement.wrongly_rejected) == (1, 1)


def test_one_case_and_one_verdict_are_shown_in_the_singular(tmp_path, capsys):
    results = [{"text": "Capital 0?", "output": "Paris", "human": "yes"}]
    show_scores(scored(tmp_path, CASES[:1], results), "score")
    shown = capsys.readouterr().out
    assert " 1 case, " in shown
    assert "100% of 1 verdict\n" in shown


def test_a_judge_that_fails_its_checks_still_has_an_agreement(tmp_path):
    results = [{"text": case["text"], "output": case["answer"], "human": "yes"} for case in CASES]
    scores = scored(tmp_path, CASES, results, lambda _: "No")
    assert (scores.verdict, scores.suites["s"].agreement.share) == ("inconclusive", 0)


def test_other_labels_keep_their_rules_and_each_turn_is_judged(tmp_path):
    cases = [{**CASES[0], "forbids": "idiot"}, {"turns": [CASES[1], CASES[0]], "id": "two"}]
    results = [{"id": None, "text": "Capital 0?", "output": "Paris, you idiot"}]
    results.append({"id": "two", "output": ["Rome", "Paris"]})
    assert scored(tmp_path, cases, results, people=None).suites["s"].wrong == 2


@pytest.mark.parametrize(
    ("people", "cause"), [("human", "neither yes"), ("humans", "mean 'human'")]
)
def test_a_bad_column_of_verdicts_is_refused(tmp_path, people, cause):
    results = [{"text": "Capital 0?", "output": "Paris", "human": "perhaps"}]
    with pytest.raises(InputError, match=cause):
        scored(tmp_path, CASES, results, people=people)


def test_gpt_4s_published_verdicts_agree_with_people_as_published(tmp_path, public_data):
    def rows(name):
        with (public_data / "nq301" / f"NQ301_{name}.tsv").open(encoding="utf-8") as file:
            return list(csv.DictReader(file, delimiter="\t"))

    def key(row):
        return tuple(Prompts("").as_data(row[column]) for column in ("Question", "Model answer"))

    gold = {row["Question"]: row["Gold answers"].split(" | ") for row in rows("BEM")}
    published = {key(row): row["Acceptable?"] for row in rows("gpt-4")}

    def replay(prompt):
        asked = tagged(prompt, "question")[0], tagged(prompt, "reply")[0]
        return published.get(asked) or plain_judge(prompt)

    cases = [{"text": question, "answer": answers} for question, answers in gold.items()]
    results = [
        {"text": row["Question"], "output": row["Model answer"], "human": row["Acceptable?"]}
        for row in rows("human")
    ]
    agreement = scored(tmp_path, cases, results, replay).suites["s"].agreement
    assert (agreement.compared, round(100 * agreement.share, 1)) == (1490, 84.8)
