"""A load and stability tester for dialogue and language-understanding systems."""

from pathlib import Path


def shipped(name: str) -> Path:
    """The `scenarios` or `grafana` folder: inside the package in a wheel, beside it in a clone."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name
