"""JMESPath, compiled from the library's parse tree to Python functions.

Its interpreter takes several microseconds a step. The common steps are compiled here, and any
other part of an expression goes to the interpreter.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jmespath
import msgspec
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions, signature
from jmespath.visitor import Options, TreeInterpreter

from loadeval.core.reasoning import without_reasoning

Path = Callable[[Any], Any]
Steps = tuple[str | int, ...]  # Each is a key or an index.
# Python allows 20 loops inside one another, so anything nested deeper is left to the interpreter.
_MOST_NESTED_BLOCKS = 16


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

    __slots__ = ("get", "setdefault")

    def __init__(self, items: list[Any], keys: dict[str, Any]) -> None:
        self.extend(items)
        self.get, self.setdefault = keys.get, keys.setdefault


def _ends_in(text: Any, words: Any) -> bool:
    """Whether the text ends in any of some words, in any letter case. A space parts the words."""
    return type(text) is str and text.lower().endswith(tuple(str(words).lower().split()))


class _Functions(Functions):
    @signature({"types": []}, {"types": []})
    def _func_ends_in(self, text: Any, words: Any) -> bool:
        return _ends_in(text, words)

    @signature({"types": ["string"]})
    def _func_from_json(self, text: str) -> Any:
        # A JSON string may be one piece of a stream, whose tags are read once it has been joined.
        return json_in(text if text.startswith('"') else without_reasoning(text))


def compile_path(expression: str) -> Path:
    return _compile(jmespath.compile(expression).parsed)


def compile_optional_path(expression: str | None) -> Path | None:
    return compile_path(expression) if expression else None


def compile_paths(*expressions: str | None) -> Callable[[Any], tuple[Any, ...]]:
    """One function that gives each path's value, and takes the steps that they share only once."""
    writer = _FunctionWriter()
    nodes = (jmespath.compile(expression or "`null`").parsed for expression in expressions)
    return writer.function("".join([f"{writer.value(node, 'document')}, " for node in nodes]))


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
    writer = _FunctionWriter()
    return writer.function(writer.value(node, "document"))


class _FunctionWriter:
    """Writes the source of one function, since a call for each step would cost more than the step.

    Keys and literals reach the function as named constants, so no text of a user's becomes code.
    """

    def __init__(self) -> None:
        self._lines = ["def path(document):"]
        self._constants: dict[str, Any] = {"KeyedList": KeyedList, "ends_in": _ends_in}
        # These variables are sure to be set at the current line. Each holds a node's value.
        self._variables: dict[tuple[str, str], str] = {}
        self._depth = 1

    def function(self, result: str) -> Path:
        self._write(f"return {result}")
        exec(compile("\n".join(self._lines), "<JMESPath>", "exec"), self._constants)
        path: Path = self._constants.pop("path")
        return path

    def value(self, node: Any, subject: str) -> str:
        """Applies the node to the variable `subject`, and returns the name of the result."""
        if (key := (repr(node), subject)) not in self._variables:
            self._variables[key] = self._apply(node, subject)
        return self._variables[key]

    def _apply(self, node: Any, subject: str) -> str:
        children, value = node["children"], node.get("value")
        match node["type"] if self._depth < _MOST_NESTED_BLOCKS else None:
            case "identity" | "current":
                return subject
            case "literal":
                return self._constant(value)
            case "keys":  # This node is not JMESPath's. All of a subject's fields share its test.
                has_keys = f"type({subject}) is dict or isinstance({subject}, (dict, KeyedList))"
                return self._unless_null(subject, f"{subject} if {has_keys} else None")
            case "field":
                keys = self.value({"type": "keys", "children": []}, subject)
                return self._unless_null(keys, f"{keys}.get({self._constant(value)})")
            case "index":
                has_item = f"isinstance({subject}, list) and len({subject}) > {max(value, ~value)}"
                return self._unless_null(subject, f"{subject}[{value}] if {has_item} else None")
            case "subexpression" | "index_expression" | "pipe":
                for child in children:
                    subject = self.value(child, subject)
                return subject
            case "or_expression" | "and_expression":
                result = self._assign(self.value(children[0], subject))
                negation = "not" if node["type"] == "or_expression" else ""
                with self._block(f"if {negation} ({_is_true(children[0], result)}):"):
                    self._write(f"{result} = {self.value(children[1], subject)}")
                return result
            case "not_expression":
                held = self.value(children[0], subject)
                return self._assign(f"not {held} and type({held}) is not int")
            # The library has rules of its own for comparing with numbers and booleans.
            case "comparator" if value in ("eq", "ne") and _is_literal_text(children[1]):
                left, right = (self.value(child, subject) for child in children)
                return self._assign(f"{left} {'==' if value == 'eq' else '!='} {right}")
            case "function_expression" if value == "ends_in" and len(children) == 2:
                text, words = (self.value(child, subject) for child in children)
                return self._assign(f"{text} is not None and ends_in({text}, {words})")
            case "multi_select_list" | "multi_select_dict":
                return self._select(node, subject)
            case "projection" | "filter_projection":
                return self._project(self.value(children[0], subject), *children[1:])
            case "flatten":
                items = self.value(children[0], subject)
                return self._unless_null(items, f"{self._constant(_flattened)}({items})")
        return self._assign(f"{self._constant(_interpreted(node))}({subject})")

    def _select(self, node: Any, subject: str) -> str:
        result = self._assign("None")
        with self._block(f"if {subject} is not None:"):
            if node["type"] == "multi_select_list":
                items = [self.value(child, subject) for child in node["children"]]
                self._write(f"{result} = [{', '.join(items)}]")
            else:
                pairs = [
                    f"{self._constant(pair['value'])}: {self.value(pair['children'][0], subject)}"
                    for pair in node["children"]
                ]
                self._write(f"{result} = {{{', '.join(pairs)}}}")
        return result

    def _project(self, items: str, each: Any, test: Any = None) -> str:
        results = self._unless_null(items, f"[] if isinstance({items}, list) else None")
        item = f"{results}_item"
        with self._block(f"if {results} is not None:"), self._block(f"for {item} in {items}:"):
            if test:
                self._write(f"if not ({_is_true(test, self.value(test, item))}): continue")
            result = self.value(each, item)
            self._write(f"if {result} is not None: {results}.append({result})")
        return results

    def _unless_null(self, subject: str, expression: str) -> str:
        """Most paths find nothing in most of a stream's events, so null is tested for first."""
        return self._assign(f"None if {subject} is None else {expression}")

    def _assign(self, expression: str) -> str:
        name = f"value_{len(self._lines)}"
        self._write(f"{name} = {expression}")
        return name

    def _constant(self, value: Any) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants[name] = value
        return name

    @contextmanager
    def _block(self, opening: str) -> Iterator[None]:
        self._write(opening)
        outside = self._variables
        self._variables, self._depth = dict(outside), self._depth + 1
        yield
        self._variables, self._depth = outside, self._depth - 1

    def _write(self, line: str) -> None:
        self._lines.append("    " * self._depth + line)


def _is_true(node: Any, name: str) -> str:
    """The source of a test of the variable with the node's value. In JMESPath, 0 is true."""
    if _is_test(node):
        return name
    return f"{name} is not None and {name} is not False and ({name} or {name} == 0)"


def _is_test(node: Any) -> bool:
    """Whether it gives only true, false or null."""
    if node["type"] in ("or_expression", "and_expression"):
        return all(map(_is_test, node["children"]))
    return node["type"] in ("comparator", "not_expression")


def _is_literal_text(node: Any) -> bool:
    return node["type"] == "literal" and isinstance(node["value"], str)


def _flattened(items: Any) -> list[Any] | None:
    if not isinstance(items, list):
        return None
    return [one for item in items for one in (item if isinstance(item, list) else [item])]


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
