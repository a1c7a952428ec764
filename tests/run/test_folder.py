import errno
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from loadeval.run.folder import reserved_space

MB = 2**20


@pytest.mark.parametrize(("free", "held"), [(1000 * MB, 8 * MB), (6 * MB, 1.5 * MB), (0, 0)])
def test_the_reserve_leaves_most_of_a_small_disk_to_the_record(tmp_path, monkeypatch, free, held):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))
    with reserved_space(tmp_path):
        assert [path.stat().st_size for path in tmp_path.iterdir()] == [held]
    assert not list(tmp_path.iterdir())


def test_a_reserve_that_meets_a_quota_gives_back_what_it_took(tmp_path, monkeypatch):
    write_bytes = Path.write_bytes

    def write_some(path, content):
        write_bytes(path, content[:100])
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setattr(Path, "write_bytes", write_some)
    with reserved_space(tmp_path):
        assert not list(tmp_path.iterdir())
