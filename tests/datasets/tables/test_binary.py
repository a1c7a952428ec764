"""Parquet, and files that are not the text that they were taken for."""

import gzip
import io
import sys
import zipfile
from datetime import date

import pytest

from loadeval.core.errors import InputError
from tests.datasets.helpers import cases_in, read_table


def zipped(name):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(name, "a,b\n")
    return packed.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.zip", zipped("t.csv"), "a zip archive; unpack it"),
        ("t.docx", zipped("word/document.xml"), "a Word document"),
        ("t.csv", gzip.compress(b"a,b\n"), "a gzip archive"),
        ("t.pdf", b"%PDF-1.7\n\xe2\xe3", "a PDF document"),
        ("t.et", bytes.fromhex("d0cf11e0a1b11ae1") + bytes(504), "an Excel or WPS file"),
        ("t.parquet", b"PAR1\x15\x04\x8a\x00PAR1", "a Parquet file"),
        ("t.csv", bytes(range(256)), "is no text"),
        ("t.csv", "a,b\n查天气,天气\n".encode() + b"\xff,x\n", "line 3.*the rest is UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_no_encoding_is_suggested_where_none_could_help(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause) as refusal:
        cases_in(tmp_path / name)
    assert "encoding" not in str(refusal.value).replace(str(tmp_path), "")


@pytest.mark.parametrize(
    ("city", "encoding"),
    [
        ("北京", "gb18030"),
        ("去a京", "gb18030"),
        ("São Paulo", "cp1252"),
        ("Zürich", "cp1252"),
        ("北京", "utf-16"),
        ("Oslo", "utf-16-le"),
    ],
)
def test_the_encoding_that_is_suggested_reads_the_file(tmp_path, city, encoding):
    (tmp_path / "t.csv").write_text(f"n,city\n1,{city}\n", encoding)
    with pytest.raises(InputError, match=f"`encoding: {encoding}`"):
        read_table(tmp_path / "t.csv")


def test_parquet(tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    entity = {"entity": "city", "value": "Oslo"}
    columns = {
        "text": ["to Oslo", "hi"],
        "entities": [[entity], []],
        "score": arrow.array([0.1, float("nan")], arrow.float32()),
        "day": [date(2024, 5, 1), None],
        "slots": arrow.array([[("a", "b")], None], arrow.map_(arrow.string(), arrow.string())),
        "audio": [b"\xff\x00", None],
    }
    parquet.write_table(arrow.table(columns), path := tmp_path / "test-00000")
    found = read_table(path)
    more = {"score": 0.1, "day": "2024-05-01", "slots": {"a": "b"}}
    assert found.rows == [
        {"text": "to Oslo", "entities": [entity], **more},
        {"text": "hi", "entities": []},
    ]
    assert found.place(1) == f"{path}, row 2"
    assert [len(case.entities) for case in cases_in(path, "entities")] == [1, 0]


def test_parquet_without_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    (tmp_path / "t.parquet").write_bytes(b"PAR1\x15\x04")
    with pytest.raises(InputError, match="a Parquet file, which needs `pip install pyarrow`"):
        read_table(tmp_path / "t.parquet")
