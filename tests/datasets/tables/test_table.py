import csv
import datetime
import io

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from openpyxl import Workbook

from loadeval.core.errors import InputError
from tests.datasets.helpers import cases_in, read_table, tasks_in, write

ROWS = [["text", "intent"], ['fish, "chips"; tea', "007"], ["two\nlines", "NA"], ["你好", "no"]]


def saved(rows=ROWS, separator=",", end="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end).writerows(rows)
    return text.getvalue()


SAVED = {
    "semicolons": saved(separator=";"),
    "tabs": saved(separator="\t"),
    "windows": saved().replace("\n", "\r\n"),
    "old mac": saved().replace("\n", "\r"),
    "double spaced": saved(end="\r\r\n"),
    "sep line": "sep=;\n" + saved(separator=";"),
    "byte-order mark": "\ufeff" + saved(),
    "both": "\ufeffsep=;\r\n" + saved(separator=";"),
    "title": "Our test set\n\n" + saved(),
    "padded title": "Our test set,\n,\nAuthor:,Li\n" + saved(),
    "title with a comma": "Tests, May\n" + saved(separator=";"),
    "empty rows": saved([[], ROWS[0], ["", ""], ROWS[1], [], *ROWS[2:], [" ", ""]]),
    "header case": saved([[" TEXT", "Intent "], *ROWS[1:]]),
    "pasted": f"```csv\n{saved()}```\n",
    "margins": saved([["", *row, "", ""] for row in ROWS]),
    "joined files": saved([*ROWS[:2], ROWS[0], *ROWS[2:]]),
}


@pytest.mark.parametrize("name", ["data.csv", "data.tsv"])
@pytest.mark.parametrize("way", SAVED)
def test_tables_as_people_save_them(tmp_path, way, name):
    path = write(tmp_path, name, SAVED[way])
    assert [[case.text, case.intent] for case in cases_in(path)] == ROWS[1:]
    assert tasks_in(path).rows == [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]


cells = st.text('ab ,;\t"\n|中', min_size=1, max_size=8).map(str.strip).filter(bool)


@given(st.lists(st.tuples(cells, cells, cells), min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_whatever_the_cells_hold(tmp_path_factory, rows, separator):
    # In TSV such a row can also be read as several rows with stray quotes, and is then refused.
    assume(not any(separator == "\t" and "\t" in "".join(r) and "\n" in "".join(r) for r in rows))
    text = saved([("x", "y", "z"), *rows], separator)
    table = read_table(write(tmp_path_factory.getbasetemp(), "any.csv", text))
    assert table.rows == [dict(zip("xyz", row, strict=True)) for row in rows]


def test_places_count_lines_of_the_file(tmp_path):
    table = read_table(write(tmp_path, "t.csv", "sep=,\nTitle\n" + saved()))
    assert [table.place(i).split(", ")[-1] for i in range(3)] == ["line 4", "line 5", "line 7"]


def test_one_column_keeps_its_commas(tmp_path):
    path = write(tmp_path, "t.csv", 'Menu\n\nfood\nfish, chips\n"a, b"\nrice; peas\n')
    assert [row["food"] for row in read_table(path, expect=["Food"]).rows] == [
        "fish, chips",
        "a, b",
        "rice; peas",
    ]
    with pytest.raises(InputError, match="line 1: this may be a title"):
        read_table(path)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("t.csv", "", "empty"),
        ("t.csv", "a,b\n1,2\n1,2,3\n1,2\n", r"line 3: 3 cells, but the header \(line 1\) has 2"),
        ("t.csv", "a,b\n1,2,3\n", r"line 2: 3 cells"),
        ("t.csv", "a,b\n1,2,3\n4,5,6\n7,8\n", r"line 2: 3 cells"),
        ("t.csv", 'a,b\n1,2\n"3,4\n5,6\n', 'line 3: a cell that opens with "'),
        ("t.csv", "a,b,A\n1,2,3\n", "line 1: columns 1 and 3 have one name"),
        ("t.jsonl", '{"a": 1}\n\n{"a": 2\n{"a": 3}\n', "line 3: not valid JSON"),
        ("t.json", '[\n{"a": 1},\n{"a" 2}\n]', "line 3: not valid JSON"),
        ("t.json", '[{"a": 1}, 5]', "item 2: expected an object"),
        ("t.json", "[" * 100_000, "nested too deeply"),
        ("t.xlsx", "a,b\n1,2\n", "not a workbook"),
    ],
    ids=lambda value: value[:20],
)
def test_broken_tables(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_table(write(tmp_path, name, text))


def test_encodings(tmp_path):
    path = write(tmp_path, "t.csv", "a,b\n" + "1,2\n" * 5000 + "中,文\n", "gb18030")
    with pytest.raises(InputError, match=r"line 5002: byte 0xd6 at offset 20004 .*: gb18030`"):
        read_table(path)
    assert read_table(path, encoding="gb18030").rows[-1] == {"a": "中", "b": "文"}
    with pytest.raises(InputError, match="not a known encoding"):
        read_table(path, encoding="chinese-ish")
    path = write(tmp_path, "t.txt", "a\tb\r\n中\t文\r\n", "utf-16")
    assert read_table(path, encoding="utf-16").rows == [{"a": "中", "b": "文"}]


@pytest.mark.parametrize(
    "text",
    [
        '[{"a": "007"}, {"A": 4, "b": null}]',
        '\ufeff{"a": "007"}\n\n{"a": 4, "b": ""}\n',
        '[["one", {"a": "007"}], ["two", {"a": 4}]]',
        '{"version": 1, "rows": [{"a": "007"}, {"a": 4}]}',
    ],
)
def test_shapes_of_json(tmp_path, text):
    assert read_table(write(tmp_path, "t.json", text)).rows == [{"a": "007"}, {"a": 4}]


def workbook(path, **sheets):
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def test_workbook_cells_are_as_typed(tmp_path):
    typed = {
        "4": 4.0,
        "0.3": 0.1 + 0.2,
        "13800138000": 13800138000,
        "007": "007",
        "true": True,
        "18:30": datetime.time(18, 30),
        "24:15": datetime.timedelta(hours=24, minutes=15),
        "2024-05-01": datetime.date(2024, 5, 1),
        "2024-05-01 09:05:30": datetime.datetime(2024, 5, 1, 9, 5, 30),
        "#N/A": "#N/A",
    }
    path = tmp_path / "t.xlsx"
    workbook(
        path, data=[[], [None, "Title"], [None, "n", "v"], *([None, 1, v] for v in typed.values())]
    )
    table = read_table(path)
    assert [row["v"] for row in table.rows] == list(typed)
    assert (table.columns, table.place(0)) == (["n", "v"], f"{path}, row 4")


def test_choosing_a_sheet(tmp_path):
    path = tmp_path / "t.xlsx"
    workbook(
        path, cover=[["Read me"]], empty=[], one=[["a", "b"], [1, 2]], two=[["c", "d"], [3, 4]]
    )
    with pytest.raises(InputError, match="set `sheet` to one of one, two"):
        read_table(path)
    assert read_table(path, sheet="TWO").rows == read_table(path, expect=["c"]).rows
    with pytest.raises(InputError, match="did you mean 'two'"):
        read_table(path, sheet="twoo")


def test_a_merged_label_belongs_to_each_row(tmp_path):
    path = tmp_path / "t.xlsx"
    book = workbook(path, data=[["intent", "text"], ["greet", "hi"], [None, "hey"], ["bye", "cu"]])
    book["data"].merge_cells("A2:A3")
    book.save(path)
    assert [case.intent for case in cases_in(path)] == ["greet", "greet", "bye"]


def test_two_files_joined_with_their_marks_give_no_extra_row(tmp_path):
    (tmp_path / "t.csv").write_text("\ufefftext,intent\na,x\n\ufefftext,intent\nb,y\n")
    assert [row["text"] for row in read_table(tmp_path / "t.csv").rows] == ["a", "b"]


def test_stray_quotes_in_tsv_do_not_swallow_rows(tmp_path):
    (tmp_path / "t.tsv").write_text('text\tintent\nhi\tx\n"a\tx\nb\tx\nc"\tx\nd\tx\ne\tx\n')
    with pytest.raises(InputError, match="line 3"):
        read_table(tmp_path / "t.tsv", expect=["text", "intent"])
