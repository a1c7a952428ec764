"""Turns a scenario's YAML tree into plain data.

The tree is walked beside the scenario's types, so that a mistake is reported with its line and
the nearest valid name, and so that `007` stays text wherever text is expected.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, NoReturn

from msgspec import inspect as types
from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from loadeval.core.errors import InputError, suggest
from loadeval.scenario.base import Role
from loadeval.scenario.expressions import Syntax
from loadeval.scenario.roles import TextRule, rules_of
from loadeval.scenario.root import Scenario

# Aliases can multiply a small file, or make it hold itself.
MAX_VALUES = 200_000
MAX_DEPTH = 50
# Workers are sent the scenario as MessagePack, whose whole numbers have 64 bits.
_NUMBER_LIMIT = 2**63
_LONGEST_QUOTED = 200
_DEFAULT_KIND = "http"
_ANY = types.AnyType()


class _Expected(NamedTuple):
    """What the scenario's types allow at one place."""

    type: types.Type
    rule: TextRule

    @property
    def options(self) -> tuple[types.Type, ...]:
        return self.type.types if isinstance(self.type, types.UnionType) else (self.type,)


class Reader:
    def __init__(
        self, path: Path, expand: Callable[[str, Role, str], str], checks_syntax: bool
    ) -> None:
        """`expand` is given each text with its role and place, and fills in its variables."""
        self.path = path
        self._expand = expand
        self._checks_syntax = checks_syntax
        self._line_by_place: dict[str, int] = {}
        self._values_read = 0
        self._yaml = YAML(typ="safe", pure=True)

    def read(self, tree: Node) -> object:
        return self._value(tree, _Expected(types.type_info(Scenario), TextRule()), "", 0)

    def fail(self, place: str, cause: str) -> NoReturn:
        where = str(self.path)
        if place and place in self._line_by_place:
            where += f", line {self._line_by_place[place]}"
        if place:
            where += f": {place}"
        raise InputError(f"{where}: {cause}") from None

    def _value(self, node: Node, expected: _Expected, place: str, depth: int) -> object:
        self._line_by_place.setdefault(place, node.start_mark.line + 1)
        self._values_read += 1
        if depth > MAX_DEPTH or self._values_read > MAX_VALUES:
            self.fail("", f"more than {MAX_VALUES:,} values, or nested more than {MAX_DEPTH} deep")
        if isinstance(node, SequenceNode):
            return self._list(node, expected, place, depth + 1)
        if isinstance(node, ScalarNode):
            return self._scalar(node, expected, place)
        assert isinstance(node, MappingNode)
        if sections := [kind for kind in expected.options if isinstance(kind, types.StructType)]:
            return self._section(node, sections, place, depth + 1)
        return self._mapping(node, expected, place, depth + 1)

    def _list(
        self, node: SequenceNode, expected: _Expected, place: str, depth: int
    ) -> list[object]:
        lists = [kind for kind in expected.options if isinstance(kind, types.ListType)]
        each = _Expected(lists[0].item_type if lists else _ANY, expected.rule)
        return [
            self._value(item, each, f"{place}[{index}]", depth)
            for index, item in enumerate(node.value)
        ]

    def _section(
        self, node: MappingNode, sections: list[types.StructType], place: str, depth: int
    ) -> dict[str, object]:
        """A mapping with fixed keys. Where there are several `sections`, its `kind` picks one."""
        entries = self._entries(node, place, depth)
        plain: dict[str, object] = {}
        section = sections[0]
        if kind_key := section.tag_field:
            by_kind = {str(option.tag): option for option in sections}
            kind = str(entries.pop(kind_key).value) if kind_key in entries else _DEFAULT_KIND
            self._check_choice(kind, list(by_kind), f"{place}.{kind_key}", "kind")
            plain[kind_key], section = kind, by_kind[kind]
        type_by_key = {field.encode_name: field.type for field in section.fields}
        for key, child in entries.items():
            below = _place_below(place, key)
            self._check_punctuation(node, key, child, place, is_only_key=len(entries) == 1)
            self._check_choice(key, [*type_by_key, *plain], below, "key")
            expected = _Expected(type_by_key[key], rules_of(section.cls)[key])
            value = self._value(child, expected, below, depth)
            # A key that is left blank takes its default.
            if value is not None:
                plain[key] = value
        return plain

    def _mapping(
        self, node: MappingNode, expected: _Expected, place: str, depth: int
    ) -> dict[str, object]:
        """A mapping whose keys the user chooses."""
        dicts = [kind for kind in expected.options if isinstance(kind, types.DictType)]
        key_type, value_type = (dicts[0].key_type, dicts[0].value_type) if dicts else (_ANY, _ANY)
        entries = self._entries(node, place, depth)
        plain = {}
        for key, child in entries.items():
            below = _place_below(place, key)
            self._check_punctuation(node, key, child, place, is_only_key=len(entries) == 1)
            if isinstance(key_type, types.LiteralType):
                self._check_choice(key, list(map(str, key_type.values)), below, "key")
            plain[key] = self._value(child, _Expected(value_type, expected.rule), below, depth)
        return plain

    def _entries(self, node: Node, place: str, depth: int) -> dict[str, Node]:
        """A mapping's own entries, over those that `<<` merges into it."""
        merged: dict[str, Node] = {}
        own: dict[str, Node] = {}
        self._values_read += 1
        if not isinstance(node, MappingNode) or depth > MAX_DEPTH or self._values_read > MAX_VALUES:
            self.fail(place, "<< must name a mapping, and not one that holds itself")
        for key, child in node.value:
            if not isinstance(key, ScalarNode):
                self.fail(place, "a key must be plain text; quote text that starts with {")
            below = _place_below(place, key.value)
            self._line_by_place[below] = key.start_mark.line + 1
            if key.value == "<<":
                for source in child.value if isinstance(child, SequenceNode) else [child]:
                    merged = self._entries(source, place, depth + 1) | merged
            elif key.value in own:
                self.fail(below, "this key is given twice")
            else:
                own[key.value] = child
        return merged | own

    def _scalar(self, node: ScalarNode, expected: _Expected, place: str) -> object:
        tag = str(node.tag).rpartition(":")[2]
        if tag == "null":
            return None
        text, options = self._text(node.value, expected, place), expected.options
        if isinstance(options[0], types.LiteralType):
            self._check_choice(text, list(map(str, options[0].values)), place, "value")
            return text
        wants_text = any(isinstance(kind, types.StrType | types.CustomType) for kind in options)
        if wants_text or tag not in ("int", "float", "bool"):
            return text
        try:
            number = self._yaml.constructor.construct_object(node)
        except (ValueError, KeyError):
            self.fail(place, f"not a valid {tag}")
        # The test is written this way round so that it also refuses NaN.
        if not abs(number) < _NUMBER_LIMIT:
            self.fail(place, "this number is too large; put it in quotes if it is text")
        return number

    def _text(self, written: str, expected: _Expected, place: str) -> str:
        role, syntax = expected.rule
        try:
            text = self._expand(written, role, place)
            # JSON writes an emoji as two escapes, which YAML leaves apart. This joins them.
            text = text.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeError:
            self.fail(place, "it holds half of a character")
        except ValueError as error:
            self.fail(place, str(error))
        is_left_out = not text and types.NoneType() in expected.options
        if syntax and self._checks_syntax and not is_left_out:
            self._check_syntax(text, written, syntax, place)
        return text

    def _check_syntax(self, text: str, written: str, syntax: Syntax, place: str) -> None:
        try:
            syntax.check(text)
        except ValueError as error:
            # After its colon the cause may quote the text, and so a part of a variable's value.
            cause = str(error).partition(":")[0] if "${" in written else str(error)
            if len(written) > _LONGEST_QUOTED:
                written = written[:_LONGEST_QUOTED] + "…"
            self.fail(place, f"'{written}' {cause}")

    def _check_punctuation(
        self, mapping: MappingNode, key: str, value: Node, place: str, is_only_key: bool
    ) -> None:
        """YAML reads both `{a:b}` and `{text}` as a key with no value, which nobody means."""
        if not mapping.flow_style or value.end_mark != value.start_mark:
            return
        if ":" in key:
            # What follows the colon is not quoted, since it may be a secret.
            self.fail(place, f"put a space after '{key.partition(':')[0]}:'")
        if is_only_key:
            self.fail(place, f"put {{{key}}} in quotes, or YAML reads it as a key")

    def _check_choice(self, name: str, valid: list[str], place: str, what: str) -> None:
        if name not in valid:
            self.fail(place, f"unknown {what} '{name}'; {suggest(name, valid)}")


def _place_below(place: str, key: str) -> str:
    return f"{place}.{key}" if place else key
