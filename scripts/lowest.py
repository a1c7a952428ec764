"""Prints pip constraints that hold each dependency at its lower bound in pyproject.toml.

The tools for tests and development are left free, since no user installs them.
"""

import re
import sys
import tomllib
from pathlib import Path

PYPROJECT = Path(__file__).parent.parent / "pyproject.toml"
BOUNDED = re.compile(r"(?P<name>[\w.-]+)(\[.*\])?>=(?P<version>[\w.]+)(,.*)?")


def main() -> None:
    project = tomllib.loads(PYPROJECT.read_text())["project"]
    requirements = list(project["dependencies"])
    for extra, more in project["optional-dependencies"].items():
        if extra not in ("test", "dev"):
            requirements += more
    for requirement in requirements:
        found = BOUNDED.fullmatch(requirement)
        if not found:
            sys.exit(
                f"{PYPROJECT.name}: '{requirement}' needs a lower bound, written name>=version"
            )
        print(f"{found['name']}=={found['version']}")


if __name__ == "__main__":
    main()
