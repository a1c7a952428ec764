"""JMESPath, compiled from the library's parse tree to closures.

Its interpreter takes several microseconds a step. The common steps are compiled here, and any
other part of an expression goes to the interpreter.
"""

import json
from collections.abc import Callable
from typing import Any

import jmespath
import msgspec
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions, signature
from jmespath.visitor import Options, TreeInterpreter

from loadeval.core.reasoning import without_reasoning

Path = Callable[[Any], Any]
Steps = tuple[str | int, ...]  # Each is a key or an index.


def json_in(text: str) -> Any:
    """The JSON that a text is, or that its first code fence holds. None if there is none."""
    fenced = text.partition("```")[2].partition("```")[0]
    for source in (text, fenced.removeprefix("json").removeprefix("JSON")):
        try:
            return msgspec.json.decode(source)
        except (ValueError, RecursionError):
            continue
    return None


class KeyedList(list[Any]):
    """An event that is a JSON list. Paths read its items, and also keys such as `event`."""

    def __init__(self, items: list[Any], keys: dict[str, Any]) -> None:
        super().__init__(items)
        self.get, self.setdefault = keys.get, keys.setdefault


_WITH_KEYS, _WITH_ITEMS = (dict, KeyedList), (list, KeyedList)


def _ends_in(text: Any, words: Any) -> bool:
    """Whether the text ends in any of some words, in any letter case. A space parts the words."""
    return type(text) is str and text.lower().endswith(tuple(str(words).lower().split()))


class _Functions(Functions):
    @signature({"types": []}, {"types": []})
    def _func_ends_in(self, text: Any, words: Any) -> bool:
        return _ends_in(text, words)

    @signature({"types": ["string"]})
    def _func_from_json(self, text: str) -> Any:
        return json_in(without_reasoning(text))


def compile_path(expression: str) -> Path:
    return _compile(jmespath.compile(expression).parsed)


def compile_optional_path(expression: str | None) -> Path | None:
    return compile_path(expression) if expression else None


def keys_in(expression: str) -> set[str]:
    """Every key that the expression reads."""
    nodes: list[Any] = [jmespath.compile(expression).parsed]
    for node in nodes:
        nodes += [child for child in node["children"] if isinstance(child, dict)]
    return {node["value"] for node in nodes if node["type"] == "field"}


def steps_in(expression: str) -> Steps:
    """The steps of a path such as `a.b[0].c`. There are none for one that does anything more."""
    return _steps(jmespath.compile(expression).parsed) or ()


def _steps(node: Any) -> Steps | None:
    if node["type"] in ("field", "index"):
        return (node["value"],)
    if node["type"] not in ("subexpression", "index_expression", "identity"):
        return None
    steps: Steps = ()
    for more in map(_steps, node["children"]):
        if more is None:
            return None
        steps += more
    return steps


def compared_paths(expression: str) -> list[tuple[str, Path]]:
    """The paths that a test such as `state != 'pass'` or `!safe` reads, each with its last key."""
    nodes: list[Any] = [jmespath.compile(expression).parsed]
    for node in nodes:
        if node["type"] in ("comparator", "not_expression", "and_expression", "or_expression"):
            nodes += node["children"]
    is_test = any(node["type"] in ("comparator", "not_expression") for node in nodes)
    keys = (
        (node, node["children"][-1] if node["type"] == "subexpression" else node) for node in nodes
    )
    return [
        (key["value"], _compile(node)) for node, key in keys if is_test and key["type"] == "field"
    ]


def _compile(node: Any) -> Path:
    kind, children, value = node["type"], node["children"], node.get("value")
    if kind == "field":
        return lambda found: found.get(value) if type(found) in _WITH_KEYS else None
    if kind in ("identity", "current"):
        return lambda found: found
    if kind == "not_expression":
        test = _compile(children[0])
        return lambda found: not (held := test(found)) and type(held) is not int
    if kind == "literal":
        return lambda _: value
    if kind == "function_expression" and value == "ends_in" and len(children) == 2:
        text, words = map(_compile, children)
        return lambda found: _ends_in(text(found), words(found))
    if kind == "multi_select_list":
        items = list(map(_compile, children))
        return lambda found: None if found is None else [get(found) for get in items]
    if steps := _steps(node):
        return _follow(steps)
    if kind in ("subexpression", "index_expression", "pipe"):
        return _chain([_compile(child) for child in children])
    if kind in ("projection", "filter_projection"):
        return _projection(*map(_compile, children))
    if kind == "comparator" and value in ("eq", "ne") and children[1]["type"] == "literal":
        left, literal = _compile(children[0]), children[1]["value"]
        wants_equal = value == "eq"
        if isinstance(literal, str):  # The library has rules of its own for 0, 1 and booleans.
            return lambda found: (left(found) == literal) is wants_equal
    if kind in ("or_expression", "and_expression"):
        first, second = map(_compile, children)
        return _short_circuit(first, second, stops_at=kind == "or_expression")
    if kind == "multi_select_dict":
        pairs = [(child["value"], _compile(child["children"][0])) for child in children]
        return lambda found: None if found is None else {key: get(found) for key, get in pairs}
    return _interpreted(node)


def _is_true(value: Any) -> bool:
    return bool(value) or type(value) in (int, float)  # In JMESPath, 0 is true.


def _short_circuit(first: Path, second: Path, stops_at: bool) -> Path:
    """`||` stops at a first value that is true, and `&&` at one that is false."""

    def evaluate(found: Any) -> Any:
        value = first(found)
        if value is None or value is False:  # Most tests on a stream's events give one of these.
            return second(found) if stops_at else value
        return value if _is_true(value) is stops_at else second(found)

    return evaluate


def _follow(steps: Steps) -> Path:
    typed_steps: list[tuple[Any, bool]] = [(step, type(step) is str) for step in steps]
    item_at = list.__getitem__  # Unlike `[]`, this takes no character out of a text.

    def follow(found: Any) -> Any:
        try:
            for step, is_key in typed_steps:
                if found is None:
                    break
                found = found.get(step) if is_key else item_at(found, step)
        except (AttributeError, TypeError, IndexError):
            return None
        return found

    return follow


def _chain(steps: list[Path]) -> Path:
    def follow(found: Any) -> Any:
        for step in steps:
            found = step(found)
        return found

    return follow


def _projection(source: Path, each: Path, test: Path | None = None) -> Path:
    def project(found: Any) -> Any:
        items = source(found)
        if type(items) not in _WITH_ITEMS:
            return None
        results = []
        for item in items:
            passed = test is None or test(item)
            if passed is not False and _is_true(passed) and (result := each(item)) is not None:
                results.append(result)
        return results

    return project


def _interpreted(node: Any) -> Path:
    visit = TreeInterpreter(Options(custom_functions=_Functions())).visit

    def search(found: Any) -> Any:
        try:
            return visit(node, found)
        except (JMESPathError, TypeError, ValueError):
            return None  # A function met a type that it does not take, as in join(' ', null).

    return search


def quoted_key(key: str) -> str:
    return key if key.isascii() and key.isidentifier() else json.dumps(key, ensure_ascii=False)


def joined(path: str, step: str) -> str:
    return step if path == "@" else path + step if step.startswith("[") else f"{path}.{step}"
