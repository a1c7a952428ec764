import csv
import shutil

import pytest
from openpyxl import Workbook

from loadeval.analysis.ratings import Ratings, alpha, rating_figures
from loadeval.core.errors import InputError
from loadeval.record.load import read_ratings
from loadeval.standard.rating_sheets import SHEET, export_sheet, read_sheets
from tests.support.cli import loadeval, write_scenario


def test_alpha_matches_krippendorffs_example():
    """Four observers and twelve units, with some scores missing."""
    observers = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    units = [[int(x) for x in unit if x != "."] for unit in zip(*observers, strict=True)]
    assert alpha(units) == pytest.approx(0.849, abs=0.0005)
    assert alpha([[1], [5]]) is None and alpha([[3, 3], [3, 3]]) is None


def test_a_conversation_counts_once_in_the_interval():
    sheets = {"x": {"fit": {"a": 3, "b": 5, "c": 5}}, "y": {"fit": {"a": 5, "c": 7}}}
    row = rating_figures(Ratings(["fit"], 10, [*"abcd"], sheets)).items["fit"]
    half = 4.3027 / 3**0.5  # the means are 4, 5 and 6; Student's t for 2 degrees of freedom
    assert [row.rated, row.mean, row.low, row.high] == pytest.approx(
        [3, 5, 5 - half, 5 + half], abs=1e-3
    )


def rows_of(folder):
    with (folder / SHEET).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def save(path, rows, **how):
    with path.open("w", newline="") as file:
        csv.writer(file, **how).writerows(rows)
    return path


@pytest.fixture
def exported(healthy, tmp_path):
    shutil.copy(healthy / "record.sqlite", tmp_path)
    assert export_sheet(tmp_path, ["natural", "有用"], 10, 5) == 10
    return tmp_path


def test_the_sample_is_seeded_and_fails_as_often_as_the_run(exported):
    rows = rows_of(exported)
    # The run is about 91% right, though most of the transcripts that it keeps are failures.
    assert sum(row[1].endswith("Your table is booked.") for row in rows) == 9
    with pytest.raises(InputError, match="may hold scores"):
        export_sheet(exported, ["other"], 10, 5)
    (exported / SHEET).unlink()
    export_sheet(exported, ["natural", "有用"], 10, 5)
    assert rows_of(exported) == rows


def test_sheets_go_out_and_come_back_as_people_save_them(tmp_path):
    write_scenario(tmp_path, target={"kind": "demo"}, dialogues={"opening": ["=1+1"]})
    assert loadeval(tmp_path, "eval").status == 0
    one = loadeval(tmp_path, "rate", "out", "--items", "natural", "--count", "1")
    assert "Wrote 1 conversation to " in one.output
    (tmp_path / "out" / SHEET).unlink()
    assert "Wrote 4 " in loadeval(tmp_path, "rate", "out", "--items", "natural, 有用").output
    header, *rows = rows_of(tmp_path / "out")
    assert header[2:] == ["natural", "有用"] and all(r[1].startswith("User: =1+1") for r in rows)
    filled = [[*row[:2], n, "4,5"] for n, row in enumerate(rows, 1)]
    save(
        tmp_path / "a.csv", [["My ratings"], [], [*map(str.upper, header)], *filled], delimiter=";"
    )
    book = Workbook()
    for row in [header, *reversed([[*row[:3], None] for row in filled])]:
        book.active.append(row)
    book.save(tmp_path / "b.xlsx")
    result = loadeval(tmp_path, "rate", "out", "--read", "a.csv", "b.xlsx")
    natural, useful = result.summary["ratings"]["items"].values()
    assert (natural["mean"], natural["alpha"], useful["mean"], useful["alpha"]) == (
        2.5,
        1,
        4.5,
        None,
    )
    assert "<td>natural</td><td>4</td><td>2.5</td>" in (result.folder / "report.html").read_text()


def test_a_chinese_sheet_and_an_english_one_read_back_together(healthy, tmp_path):
    """Earlier releases wrote English columns for every run, and knew a row by its id as now."""
    shutil.copy(healthy / "record.sqlite", tmp_path)
    export_sheet(tmp_path, ["自然度"], 3, 5, "zh")
    header, *rows = rows_of(tmp_path)
    assert header == ["编号", "对话内容", "自然度"] and rows[0][1].startswith("用户：")
    filled = [[*row[:2], score] for row, score in zip(rows, ["４", "5分", "无"], strict=True)]
    with (tmp_path / "甲.csv").open("w", encoding="gb18030", newline="") as file:
        csv.writer(file).writerows([header, *filled])
    older = save(
        tmp_path / "older.csv", [["id", "conversation", "自然度"], [rows[0][0], '{"a": 1}', 2]]
    )
    read_sheets(tmp_path, [tmp_path / "甲.csv"], "gb18030")
    read_sheets(tmp_path, [older], "utf-8")
    assert read_ratings(tmp_path).sheets == {
        "甲": {"自然度": {rows[0][0]: 4, rows[1][0]: 5}},
        "older": {"自然度": {rows[0][0]: 2}},
    }


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda row: [[*row[:2], "6", ""]], r"line \d+, natural: '6' is not a score from 1 to 5"),
        (lambda row: [[*row[:2], "nan", ""]], "'nan' is not a score"),
        (lambda row: [["other", row[1], "3", ""]], "'other' is not an id"),
        (lambda row: [[*row[:2], "3", ""]] * 2, "rated twice"),
        (lambda row: [row], "holds no score"),
    ],
)
def test_a_bad_sheet_is_refused_whole(exported, change, message):
    header, row, *_ = rows_of(exported)
    good = save(exported / "good.csv", [header, [*row[:2], 3, 3]])
    with pytest.raises(InputError, match=message):
        read_sheets(exported, [good, save(exported / "bad.csv", [header, *change(row)])], "utf-8")
    assert not read_ratings(exported).sheets
