"""The types of keys that hold a regular expression or a JMESPath expression.

They are checked while the file is read, and not in `__post_init__`. That gives the error the
expression's own line, and lets a stored scenario load with `${NAME}` or a mask in its place.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import jmespath

# Parsing and evaluating both recurse, at up to five frames a level, and Python allows 1,000
# frames. Without a limit, whether an expression worked would depend on who called it.
MAX_LEVELS = 100
_TOO_DEEP = f"is nested more than {MAX_LEVELS} deep"
_ESCAPE_OR_CLASS = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\\\]])*\]?", re.DOTALL)


@dataclass(frozen=True)
class Syntax:
    """`check` raises a ValueError whose text completes a sentence that starts with the value."""

    check: Callable[[str], object]


def _check_pattern(pattern: str) -> re.Pattern[str]:
    if _bracket_depth(_ESCAPE_OR_CLASS.sub("", pattern)) > MAX_LEVELS:
        raise ValueError(_TOO_DEEP)
    try:
        return re.compile(pattern)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except (re.error, OverflowError, ValueError) as error:
        raise ValueError(f"is not a regular expression: {error}") from error


def _check_slot_pattern(pattern: str) -> None:
    if not _check_pattern(pattern).groups:
        raise ValueError("needs a (group) round the value")


def _check_text_or_pattern(text: str) -> None:
    try:
        _check_pattern(text)
    except ValueError as error:
        # What is merely no regular expression, such as `c++ (bot`, is looked for as it stands.
        if not isinstance(error.__cause__, re.error):
            raise


def _check_path(path: str) -> None:
    if _bracket_depth(path) > MAX_LEVELS:
        raise ValueError(_TOO_DEEP)
    try:
        nodes = [jmespath.compile(path).parsed]
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except ValueError as error:
        cause = str(error).splitlines()[0].removesuffix("for expression:").rstrip(":, ")
        raise ValueError(f"is not a JMESPath expression: {cause}") from None
    # A chain such as `a || b || c` has no brackets, and still parses to a level for each step.
    for _ in range(MAX_LEVELS):
        nodes = [child for node in nodes for child in node["children"] if isinstance(child, dict)]
    if nodes:
        raise ValueError(_TOO_DEEP)


def _bracket_depth(text: str) -> int:
    depth = deepest = 0
    for bracket in re.findall(r"[()\[\]{}]", text):
        depth = depth + 1 if bracket in "([{" else max(depth - 1, 0)
        deepest = max(deepest, depth)
    return deepest


Pattern = Annotated[str, Syntax(_check_pattern)]
SlotPattern = Annotated[str, Syntax(_check_slot_pattern)]
TextOrPattern = Annotated[str, Syntax(_check_text_or_pattern)]
JmesPath = Annotated[str, Syntax(_check_path)]
