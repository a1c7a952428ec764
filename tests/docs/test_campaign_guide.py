"""The guide to a GB/T 41813.2 campaign, followed to the letter against the built-in bot."""

import json

from tests.docs.reader import follow
from tests.support.cli import free_port


def test_a_campaign(tmp_path):
    port = free_port()
    changes = {":8000": f":{port}", "loadeval demo": f"loadeval demo --port {port}"}
    # Each rater's copy of the sheet comes back with its two empty cells filled in.
    for rater, scores in (("first.csv", "5,4"), ("second.csv", "4,2")):
        sheet = "runs/effect/rating-sheet.csv"
        changes[f"cp {sheet} {rater}"] = f"""sed 's/"",""/{scores}/' {sheet} > {rater}"""
    follow("guides/campaign.md", tmp_path, changes, shorten_to="2s")

    page = (tmp_path / "record/report.html").read_text("utf-8")
    summaries = {
        name: json.loads((tmp_path / "runs" / name / "summary.json").read_text("utf-8"))
        for name in ("effect", "efficiency", "stability")
    }
    assert all(summary["digest"] in page for summary in summaries.values())
    assert summaries["effect"]["ratings"]["items"]["natural"]["mean"] == 4.5
    assert "Helpdesk bot" in page and "不符合" in page
    assert (tmp_path / "record/text-times.csv").exists()
