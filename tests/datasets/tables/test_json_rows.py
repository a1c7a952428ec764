"""Rows that are found by a JMESPath or under a banner, and columns that go by position."""

import pytest

from loadeval.core.errors import InputError
from tests.datasets.helpers import read_table, tasks_in, write

CITIES = [{"city": "Oslo"}, {"city": "Rome"}]


@pytest.mark.parametrize(
    "banner", ["####\n# a, b\n####\n", "// a\n\n", "/* a\n[b] */ ", "```json\n"]
)
@pytest.mark.parametrize(
    "body", ['[{"city": "Oslo"},\n{"city": "Rome"}]\n', '{"city": "Oslo"}\n{"city": "Rome"}\n']
)
def test_a_banner_above_json(tmp_path, banner, body):
    end = "```\n" if banner.startswith("`") else ""
    assert tasks_in(write(tmp_path, "t.txt", banner + body + end)).rows == CITIES


def test_lines_keep_their_numbers_under_a_banner(tmp_path):
    with pytest.raises(InputError, match="line 4: not valid JSON"):
        read_table(write(tmp_path, "t.json", '# a\n# b\n[{"a": 1},\n{"a" 2}]'))


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ('{"db": {"hotels": [{"city": "Oslo"}, {"city": "Rome"}]}}', "db.hotels"),
        ('{"a": {"city": "Oslo"}, "b": {"city": "Rome"}}', "values(@)"),
        ('{"goal": {"city": "Oslo"}}\n{"goal": [{"city": "Rome"}]}\n{"x": 1}\n', "goal"),
        ('[["Oslo", 1], ["Rome", 2]]', "[].{city: @} | [?type(city) == 'string']"),
    ],
)
def test_rows_inside_json(tmp_path, text, rows):
    assert tasks_in(write(tmp_path, "t.json", text), rows=rows).rows == CITIES


@pytest.mark.parametrize(
    ("text", "keys", "cause"),
    [
        ('{"a": [{"city": "Oslo"}]}', {"rows": "b"}, "`rows: b` finds nothing"),
        ('[{"city": "Oslo"}]', {"rows": "values(@)"}, "does not fit this file"),
        ("city\nOslo\n", {"rows": "a"}, "this is a plain table"),
        ('{"city": {"0": "Oslo", "1": "Rome"}}', {}, "one task or many"),
        ('{"city": ["Oslo", "Rome"], "n": [1, 2]}', {}, "one task or many"),
        ("Oslo,1\n", {"columns": {"city": 3}}, "no column 3"),
    ],
)
def test_mistakes(tmp_path, text, keys, cause):
    with pytest.raises(InputError, match=cause):
        tasks_in(write(tmp_path, "t.data", text), **keys)


@pytest.mark.parametrize(
    "text",
    [
        "1,Oslo\n2,Rome\n",
        "1\tOslo\n2\tRome\n",
        "n;City\n1;Oslo\n2;Rome\n",
        '[[1, "Oslo"], [2, "Rome"]]',
    ],
)
def test_columns_by_position(tmp_path, text):
    assert tasks_in(write(tmp_path, "t.data", text), columns={"city": 2}).rows == CITIES


def test_with_no_header_no_cell_is_lost(tmp_path):
    found = read_table(write(tmp_path, "t.tsv", "a\tb\n" * 100 + "a\tb\tc\n"), has_header=False)
    assert (found.columns, found.rows[-1]) == (["1", "2", "3"], {"1": "a", "2": "b", "3": "c"})
    lines = read_table(write(tmp_path, "t.txt", "hi, you\nbye, you\n"), has_header=False)
    assert lines.rows == [{"1": "hi, you"}, {"1": "bye, you"}]
