import pytest

from loadeval.monitor.host import usable_cores


@pytest.mark.parametrize(
    ("limit", "cores"),
    [(None, 6), ("max 100000", 6), ("250000 100000", 3), ("10000 100000", 1), ("900000 100000", 6)],
)
def test_only_the_cores_that_this_process_may_use_count(tmp_path, monkeypatch, limit, cores):
    monkeypatch.setattr("psutil.LINUX", True)
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(6)), raising=False)
    if limit:
        (tmp_path / "cpu.max").write_text(limit + "\n")
    assert usable_cores(tmp_path / "cpu.max") == cores
