"""Reads a scenario file.

The YAML tree is walked beside the scenario's types, so that a mistake is reported with its line
and the nearest valid name, and so that `007` stays text wherever text is expected.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

import msgspec
from msgspec import inspect as types
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from loadeval.core.errors import InputError, suggest
from loadeval.scenario.root import Scenario, from_plain
from loadeval.scenario.secrets import secrets_from_environment

MAX_BYTES = 1_000_000
MAX_VALUES = 200_000  # aliases can multiply a small file
MAX_DEPTH = 50
_VARIABLE = re.compile(r"\$(\$?)\{(\w+)\}")
_ONLINE = ("target.", "accounts.", "session.", "events.", "watch[")
_ANY = types.AnyType()


def load_scenario(
    path: Path, load: Mapping[str, Any] | None = None, sends: bool = True
) -> Scenario:
    """`load` holds command-line overrides for keys of the `load` section.

    A command that `sends` nothing does not need the environment variables of the target.
    """
    reader = _Reader(path, sends)
    plain = reader.read()
    if not isinstance(plain, dict):
        raise InputError(f"{path}: expected keys such as `target` and `dialogues`")
    plain["folder"] = str((path.parent / str(plain.get("folder", "."))).resolve())
    plain.setdefault("name", Path(plain["folder"]).name if path.stem == "loadeval" else path.stem)
    if load and isinstance(plain.setdefault("load", {}), dict):
        plain["load"] |= load
    try:
        scenario = from_plain(plain)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$")
        place = place.partition("`")[0].strip(".").replace("[...]", "")
        if place.removeprefix("load.") in (load or ()):
            raise InputError(f"--{place.removeprefix('load.')}: {_plainly(cause)}") from None
        reader.fail(place, _plainly(cause))
    scenario.secrets += reader.secrets
    return scenario


def _plainly(cause: str) -> str:
    words = {"object": "keys and values", "array": "a list", "str": "text", "null": "nothing"}
    words |= {"int": "a whole number", "float": "a number", "bool": "true or false"}
    cause = re.sub(r"`(\w+)(?: \| \w+)*`", lambda m: words.get(m[1], f"'{m[1]}'"), cause)
    cause = cause.replace("Object missing required field", "missing the key")
    cause = re.sub("^Invalid enum value (.*)", r"\1 is not one of the choices", cause)
    return cause.replace("Expected", "expected")


class _Reader:
    def __init__(self, path: Path, sends: bool) -> None:
        self.secrets: list[str] = []
        self._path, self._sends = path, sends
        self._lines: dict[str, int] = {}
        self._values = 0
        self._yaml = YAML(typ="safe", pure=True)

    def read(self) -> Any:
        path = self._path
        try:
            if path.stat().st_size > MAX_BYTES:
                raise InputError(f"{path}: a scenario may be at most {MAX_BYTES:,} bytes")
            node = self._yaml.compose(path.read_text("utf-8-sig"))
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise InputError(f"{path}, line {line}: not UTF-8; save the file as UTF-8") from None
        except MarkedYAMLError as error:
            # Not the library's own text: that quotes the line, which may hold a secret.
            line = error.problem_mark.line + 1
            hint = "check the indentation, and quote text that holds { } : or #"
            raise InputError(f"{path}, line {line}: bad YAML: {error.problem}; {hint}") from None
        except YAMLError as error:
            raise InputError(f"{path}: bad YAML: {str(error).splitlines()[0]}") from None
        except RecursionError:
            raise InputError(f"{path}: nested more than {MAX_DEPTH} deep") from None
        return node and self._value(node, types.type_info(Scenario), "", 0)

    def fail(self, place: str, cause: str) -> NoReturn:
        line = f", line {self._lines[place]}" if place and place in self._lines else ""
        raise InputError(f"{self._path}{line}: {place + ': ' if place else ''}{cause}") from None

    def _value(self, node: Node, expected: types.Type, place: str, depth: int) -> Any:
        self._lines.setdefault(place, node.start_mark.line + 1)
        self._values += 1
        if depth > MAX_DEPTH or self._values > MAX_VALUES:
            self.fail("", f"more than {MAX_VALUES:,} values, or nested more than {MAX_DEPTH} deep")
        options = expected.types if isinstance(expected, types.UnionType) else (expected,)
        if isinstance(node, MappingNode):
            return self._mapping(node, options, place, depth + 1)
        lists = [kind.item_type for kind in options if isinstance(kind, types.ListType)]
        if isinstance(node, SequenceNode):
            return [
                self._value(item, lists[0] if lists else _ANY, f"{place}[{at}]", depth + 1)
                for at, item in enumerate(node.value)
            ]
        assert isinstance(node, ScalarNode)
        return self._scalar(node, options, place)

    def _mapping(
        self, node: MappingNode, options: tuple[types.Type, ...], place: str, depth: int
    ) -> dict[str, Any]:
        entries = self._entries(node, place, depth)
        plain: dict[str, Any] = {}
        known: dict[str, types.Type] | None = None
        values: types.Type = _ANY
        if structs := [kind for kind in options if isinstance(kind, types.StructType)]:
            struct = structs[0]
            if tag_field := struct.tag_field:
                kinds = {str(kind.tag): kind for kind in structs}
                tag = str(entries.pop(tag_field).value) if tag_field in entries else "http"
                plain[tag_field] = self._choice(tag, list(kinds), f"{place}.{tag_field}", "kind")
                struct = kinds[tag]
            known = {field.encode_name: field.type for field in struct.fields}
        elif dicts := [kind for kind in options if isinstance(kind, types.DictType)]:
            values = dicts[0].value_type
            if isinstance(dicts[0].key_type, types.LiteralType):
                known = dict.fromkeys(map(str, dicts[0].key_type.values), values)
        for key, child in entries.items():
            below = f"{place}.{key}".lstrip(".")
            bare = node.flow_style and child.end_mark == child.start_mark
            if bare and ":" in key:  # not quoted, since the rest of it may be a secret
                self.fail(place, f"put a space after '{key.partition(':')[0]}:'")
            if bare and len(entries) == 1:
                self.fail(place, f"put {{{key}}} in quotes, or YAML reads it as a key")
            if known is not None:
                self._choice(key, [*known, *plain], below, "key")
            value = self._value(child, values if known is None else known[key], below, depth)
            # A key left blank takes its default.
            if value is not None or not structs:
                plain[key] = value
        return plain

    def _entries(self, node: Node, place: str, depth: int) -> dict[str, Node]:
        merged: dict[str, Node] = {}
        own: dict[str, Node] = {}
        self._values += 1
        if not isinstance(node, MappingNode) or depth > MAX_DEPTH or self._values > MAX_VALUES:
            self.fail(place, "<< must name a mapping, and not one that holds itself")
        for key, child in node.value:
            if not isinstance(key, ScalarNode):
                self.fail(place, "a key must be plain text; quote text that starts with {")
            below = f"{place}.{key.value}".lstrip(".")
            self._lines[below] = key.start_mark.line + 1
            if key.value == "<<":
                for source in child.value if isinstance(child, SequenceNode) else [child]:
                    merged = self._entries(source, place, depth + 1) | merged
            elif key.value in own:
                self.fail(below, "this key is given twice")
            else:
                own[key.value] = child
        return merged | own

    def _scalar(self, node: ScalarNode, options: tuple[types.Type, ...], place: str) -> Any:
        tag = str(node.tag).rpartition(":")[2]
        if tag == "null":
            return None
        text = _VARIABLE.sub(lambda found: self._variable(found, node, options, place), node.value)
        try:  # JSON writes an emoji as two escapes, which YAML leaves apart
            text = text.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeError:
            self.fail(place, "it holds half of a character")
        if isinstance(options[0], types.LiteralType):
            return self._choice(text, list(map(str, options[0].values)), place, "value")
        as_text = any(isinstance(kind, types.StrType | types.CustomType) for kind in options)
        if as_text or tag not in ("int", "float", "bool"):
            return text
        try:
            value = self._yaml.constructor.construct_object(node)
        except (ValueError, KeyError):
            self.fail(place, f"not a valid {tag}")
        if not abs(value) < 2**63:
            self.fail(place, "this number is too large; put it in quotes if it is text")
        return value

    def _variable(
        self, found: re.Match[str], node: ScalarNode, options: tuple[types.Type, ...], place: str
    ) -> str:
        if found[1]:
            return found[0][1:]
        value = os.environ.get(found[2])
        if value is None and not self._sends and place.startswith(_ONLINE):
            return (
                "http://unset.invalid"
                if place.endswith(("url", "webhook")) and not found.start()
                else "1"
            )
        if value is None:
            self.fail(place, f"the environment variable {found[2]} is not set")
        if any(isinstance(kind, types.StrType | types.AnyType) for kind in options):
            self.secrets += secrets_from_environment(place, node.value[: found.start()], value)
        return value

    def _choice(self, name: str, valid: list[str], place: str, what: str) -> str:
        if name not in valid:
            self.fail(place, f"unknown {what} '{name}'; {suggest(name, valid)}")
        return name
