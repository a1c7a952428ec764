"""Workbook cells as they are shown."""

import tracemalloc
import zipfile
from datetime import date, datetime, time

import pytest
from openpyxl import Workbook
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from loadeval.core.errors import InputError
from loadeval.datasets.timeseries.table import read_timeseries
from tests.datasets.helpers import read_table, tasks_in

# Each is a value, its format, and what a spreadsheet shows.
SHOWN = [
    (7, "000", "007"),
    (10010, "000000", "010010"),
    (5550123, "000\\-0000", "555-0123"),
    (0.5, "0%", "50%"),
    (0.125, "0%", "13%"),
    (0.07, "0.00%", "7.00%"),
    (5, '0"%"', "5%"),
    (25.54, "0.0", "25.54"),
    (1230.5, '[Red]#,##0.00" dm";-0', "1230.5"),
    (1200, "0.00E+00", "1200"),
    (time(9, 5), "h:mm", "9:05"),
    (time(9, 5), "hh:mm", "09:05"),
    (time(0, 30), "h:mm AM/PM", "12:30 AM"),
    (time(18, 30), '上午/下午h"时"mm"分"', "下午6时30分"),
    (time(0, 5, 30), "mm:ss", "05:30"),
    (date(2024, 5, 1), "mm-dd-yy", "2024-05-01"),
    (date(2024, 5, 1), 'yyyy"年"m"月"d"日";@', "2024年5月1日"),
    (date(2024, 5, 1), "DD/MM/YYYY", "01/05/2024"),
    (date(2024, 5, 1), "[$-409]ddd d\\ mmm", "Wed 1 May"),
    (datetime(2024, 5, 1, 9, 5), "yyyy/m/d h:mm", "2024/5/1 9:05"),
]


def saved(tmp_path, *rows, change=lambda sheet: None, name="t.xlsx"):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(tmp_path / name)
    return tmp_path / name


def rewritten(path, part, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts[part]
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data.replace(old, new) if name == part else data)
    return path


@pytest.mark.parametrize("is_1904", [False, True])
def test_number_formats(tmp_path, is_1904):
    def change(sheet):
        if is_1904:
            sheet.parent.epoch = CALENDAR_MAC_1904
        for number, (_, code, _) in enumerate(SHOWN, 2):
            sheet.cell(number, 2).number_format = code

    path = saved(tmp_path, ["n", "v"], *([1, value] for value, _, _ in SHOWN), change=change)
    assert [row["v"] for row in read_table(path).rows] == [shown for _, _, shown in SHOWN]


def test_a_chinese_date_format_that_is_given_by_number(tmp_path):
    path = saved(tmp_path, ["day"], [date(2024, 5, 1)])
    rewritten(path, "xl/styles.xml", b'<xf numFmtId="164"', b'<xf numFmtId="58"')
    assert read_table(path).rows == [{"day": "5月1日"}]


def test_a_time_series_keeps_what_its_formats_hide(tmp_path):
    def change(sheet):
        for when, share in sheet.iter_rows(min_row=2):
            when.number_format, share.number_format = "h:mm", "0%"

    rows = [[datetime(2024, 5, day, 9, 0, day), day / 1000] for day in (1, 2)]
    found = read_timeseries(saved(tmp_path, ["time", "cpu"], *rows, change=change))
    assert (found.times[-1], found.columns["cpu"].values.tolist()) == (86401, [0.001, 0.002])


def test_a_formula_with_no_result_is_refused_where_it_is_used(tmp_path):
    rows = [["序号", "city", "price"], ["=ROW()-1", "Oslo", 4], ["=ROW()-1", "Rome", 2]]
    assert len(tasks_in(saved(tmp_path, *rows, [None, "合计", "=SUM(C2:C3)"])).rows) == 2
    with pytest.raises(InputError, match="row 4: column 'price' holds a formula with no result"):
        tasks_in(saved(tmp_path, *rows, [3, "Riga", "=C2*2"]))


def test_hidden_rows_are_read_and_hidden_sheets_are_not(tmp_path):
    def change(sheet):
        sheet.row_dimensions[3].hidden = True
        old = sheet.parent.create_sheet("old", 0)
        old.append(["city", "people"])
        old.sheet_state = "hidden"

    found = read_table(saved(tmp_path, ["city", "n"], ["Oslo", 1], ["Rome", 2], change=change))
    assert len(found.rows) == 2
    assert "the first being old" in found.said[0] and "hidden rows" in found.said[1]


def test_merged_headings_and_a_header_of_two_rows(tmp_path):
    def change(sheet):
        for cells in ("A1:A2", "B1:C1", "D1:D2", "A3:D3", "B4:B1048576"):
            sheet.merged_cells.add(cells)

    rows = [
        ["序号", "行程", None, "人数"],
        [None, "从", "到"],
        ["一、国内"],
        [1, "北京", "上海", 2],
    ]
    tasks = tasks_in(saved(tmp_path, *rows, [2, None, "广州", 3], change=change))
    assert tasks.slots == ["从", "到", "人数"]
    assert [(row["从"], row["到"]) for row in tasks.rows] == [("北京", "上海"), ("北京", "广州")]


@pytest.mark.parametrize("cell", ["XFD1048576", "XFD1", "XFD2", "A1048576", "H1048576", "F9"])
def test_a_stray_cell_is_named_and_costs_nothing(tmp_path, cell):
    rows = [["city", "n"], ["Oslo", 1], ["Rome", 2]]
    path = saved(tmp_path, *rows)
    stray = f'<row r="{cell.lstrip("XFDAH")}"><c r="{cell}" t="str"><v>x</v></c></row></sheetData>'
    if cell in ("XFD1", "XFD2"):
        path = saved(tmp_path, *rows, change=lambda sheet: sheet.__setitem__(cell, "x"))
    else:
        rewritten(path, "xl/worksheets/sheet1.xml", b"</sheetData>", stray.encode())
    read_table(path)  # The first reading imports the libraries.
    tracemalloc.start()
    found = read_table(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert [row["city"] for row in found.rows] == ["Oslo", "Rome"]
    assert len(found.said) == 1 and peak < 2**20


def test_a_workbook_is_known_by_its_content(tmp_path):
    assert read_table(saved(tmp_path, ["a"], ["x"], name="t.et")).rows == [{"a": "x"}]


def test_a_damaged_workbook(tmp_path):
    path = rewritten(saved(tmp_path, ["a"], ["x"]), "xl/worksheets/sheet1.xml", b"</row>", b"")
    with pytest.raises(InputError, match="not a workbook that can be read"):
        read_table(path)


def test_ods(tmp_path):
    def cell(text, more='office:value-type="string"'):
        return f"<table:table-cell {more}><text:p>{text}</text:p></table:table-cell>"

    def number(text, value, kind="float"):
        return cell(text, f'office:value-type="{kind}" office:value="{value}"')

    covered = "<table:covered-table-cell/>"
    rows = [
        ("", cell("city") + cell("value")),
        ("", cell("San<text:s/>José", 'table:number-rows-spanned="3"') + number("007", 7)),
        ("", covered + number("50%", 0.5, "percentage")),
        ("", covered + number("1,230.3", 1230.25) + cell("", 'table:formula="of:=&quot;&quot;"')),
        ('table:number-rows-repeated="1048000"', "<table:table-cell/>"),
        ("", '<table:table-cell table:number-columns-repeated="16383"/>' + cell("x")),
    ]
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    body = "".join(f"<table:table-row {more}>{cells}</table:table-row>" for more, cells in rows)
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="S">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    found = read_table(tmp_path / "t.ods")
    assert found.rows == [{"city": "San José", "value": v} for v in ("007", "50%", "1230.25")]
    assert "XFD1048005" in found.said[0]
