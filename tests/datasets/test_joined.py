import pytest

from loadeval.core.errors import InputError
from tests.datasets.helpers import read_table


def test_two_files_joined_with_their_marks_give_no_extra_row(tmp_path):
    (tmp_path / "t.csv").write_text("\ufefftext,intent\na,x\n\ufefftext,intent\nb,y\n")
    assert [row["text"] for row in read_table(tmp_path / "t.csv").rows] == ["a", "b"]


def test_stray_quotes_in_tsv_do_not_swallow_rows(tmp_path):
    (tmp_path / "t.tsv").write_text('text\tintent\nhi\tx\n"a\tx\nb\tx\nc"\tx\nd\tx\ne\tx\n')
    with pytest.raises(InputError, match="line 3"):
        read_table(tmp_path / "t.tsv", expect=["text", "intent"])
