"""`check` and the report say what was read from each data file."""

import html

from loadeval.core.reading import Reading
from loadeval.messages.phrase import phrase
from tests.support.cli import loadeval, write_scenario

TASKS = "No.,food,area,<b>\n1,thai,north,\n2,greek,west,\n\nPrepared by: Li,,,\n"
# The header is missing, so an account stands in its place.
ACCOUNTS = "ann,first-password\nbob,second-password\n"


def test_every_output_says_what_was_left_out_and_shows_no_account(tmp_path):
    (tmp_path / "tasks.csv").write_text(TASKS)
    (tmp_path / "accounts.csv").write_text(ACCOUNTS)
    write_scenario(tmp_path, target={"kind": "demo"}, accounts={"data": "accounts.csv"})
    checked = loadeval(tmp_path, "check").output
    result = loadeval(tmp_path, "eval")
    english = (result.folder / "report.html").read_text()
    assert "<b>." not in english
    for text in (checked, html.unescape(english)):
        assert "2 rows from tasks.csv (CSV)" in text
        assert "Columns: food → slot food, area → slot area." in text
        assert "Columns not used (row numbers): No.." in text
        assert "Columns not used (no values): <b>." in text
    for text in (checked, english, result.output):
        assert "Left out line 5: a sign-off row." in text
    _, tasks = result.summary["run"]["readings"]
    assert tasks["left_out"] == [{"why": "a sign-off row", "count": 1, "first": [5]}]
    loadeval(tmp_path, "report", "out", "--lang", "zh")
    pages = "".join(page.read_text() for page in result.folder.glob("*.html"))
    assert "未计入第 5 行：签署行。" in pages
    assert "-password" not in checked + pages + english + result.output + str(result.summary)


def test_the_account_of_a_file_does_not_grow_with_it():
    reading = Reading("t.csv", "CSV")
    for number in range(1, 10_001):
        reading.leave_out_row(number, phrase("data_file.totals"))
        reading.leave_out_column(f"{number} " * 100, phrase("data_file.unused"))
        reading.note(phrase("data_file.may_be_no_data", place=reading.place(number)))
    sentences = list(map(str, reading.details()))
    assert "Left out lines 1, 2, 3, 4, 5 and 9,995 more: a row of totals." in sentences
    assert len("".join(sentences)) < 5000
