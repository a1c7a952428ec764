import pytest


@pytest.fixture
def write(tmp_path):
    def write(*lines):
        (path := tmp_path / "export.csv").write_text("\n".join(lines), encoding="utf-8")
        return path

    return write
