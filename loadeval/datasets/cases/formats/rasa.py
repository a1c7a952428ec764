"""Cases from Rasa's NLU training data, in YAML."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec
from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.error import YAMLError

from loadeval.core.case import Case, Entity, Value
from loadeval.core.errors import InputError
from loadeval.datasets.cases.markup import cut_marks, with_value
from loadeval.datasets.cases.odd_rows import OddRow, PlacedRow
from loadeval.datasets.files import open_text

# An entity is marked as [text](entity), [text](entity:value), [text]{...} or [text][{...}, {...}].
_MARKUP = re.compile(
    r"\[(?P<marked>[^\[\]]+)\]"
    r"(?:\((?P<name>[^:()]+)(?::(?P<value>[^()]+))?\)|(?P<json>\{[^{}]+\}|\[\{[^\[\]]*\]))"
)


class _Example(NamedTuple):
    line: int
    intent: str
    text: str
    entities: list[Entity]  # Each has a value only if its markup gives one.


class _File(NamedTuple):
    examples: list[_Example]
    synonyms: dict[str, str]
    odd_rows: list[PlacedRow]


class RasaReader:
    """Reads the files of one suite, since a synonym in any of them holds in all."""

    def __init__(self, paths: Sequence[Path], encoding: str) -> None:
        self._paths, self._encoding = paths, encoding

    def read(self, path: Path) -> Iterator[PlacedRow]:
        yield from self._files[path].odd_rows
        for line, intent, text, marked in self._files[path].examples:
            entities = [with_value(entity, text, self._synonyms) for entity in marked]
            yield "line", line, Case(text, intent=intent, entities=entities)

    @cached_property
    def _files(self) -> dict[Path, _File]:
        return {path: _read_file(path, self._encoding) for path in self._paths}

    @cached_property
    def _synonyms(self) -> dict[str, Value | bool]:
        """As in Rasa, a value given in an example outranks a block, and the last one stands."""
        synonyms: dict[str, Value | bool] = {}
        for file in self._files.values():
            synonyms |= file.synonyms
        for example in (example for file in self._files.values() for example in file.examples):
            for entity in example.entities:
                words = example.text[entity.start : entity.end]
                if entity.value is not None and entity.value != words:
                    synonyms[words.casefold()] = entity.value
        return synonyms


def _read_file(path: Path, encoding: str) -> _File:
    # The YAML is read as nodes, because they know their line and keep `no` or `007` as text.
    try:
        with open_text(path, encoding) as file:
            nlu = _keys(YAML(typ="safe", pure=True).compose(file.read())).get("nlu")
    except RecursionError:
        raise InputError(f"{path}: the YAML is nested too deeply") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or str(error).splitlines()[0]
        where = f", line {mark.line + 1}" if mark else ""
        raise InputError(f"{path}{where}: not valid YAML: {cause}") from None
    if not isinstance(nlu, SequenceNode):
        raise InputError(f"{path}: no `nlu` list, so not Rasa's examples of intents")
    blocks = [(block.start_mark.line + 1, _keys(block)) for block in nlu.value]
    synonyms = {
        text.casefold(): _scalar(path, block["synonym"])
        for line, block in blocks
        if "synonym" in block
        for _, text in _examples(path, line, block)
    }
    file_read = _File([], synonyms, [])
    for start, block in blocks:
        if "intent" in block:
            intent = _scalar(path, block["intent"])
            for line, marked in _examples(path, start, block):
                try:
                    file_read.examples.append(_Example(line, intent, *cut_marks(marked, _MARKUP)))
                except msgspec.DecodeError as error:
                    file_read.odd_rows.append(("line", line, OddRow(f"bad entity markup: {error}")))
        elif not block.keys() & {"synonym", "regex", "lookup"}:
            raise InputError(f"{path}, line {start}: expected intent, synonym, regex or lookup")
    return file_read


def _keys(node: Node | None) -> dict[str, Node]:
    pairs = node.value if isinstance(node, MappingNode) else ()
    return {key.value.lower(): value for key, value in pairs if isinstance(key, ScalarNode)}


def _scalar(path: Path, node: Node) -> str:
    if not isinstance(node, ScalarNode):
        raise InputError(f"{path}, line {node.start_mark.line + 1}: expected a text")
    return str(node.value).strip()


def _examples(path: Path, start: int, block: dict[str, Node]) -> Iterator[tuple[int, str]]:
    examples = block.get("examples")
    if isinstance(examples, SequenceNode):
        for item in examples.value:
            yield item.start_mark.line + 1, _scalar(path, _keys(item).get("text", item))
    elif not isinstance(examples, ScalarNode):
        raise InputError(f"{path}, line {start}: no `examples`")
    elif examples.style == ">":
        raise InputError(f"{path}, line {start}: `>` joins the examples into one; write `|`")
    else:
        # Under `|`, the text starts on the line after the key.
        first = examples.start_mark.line + (2 if examples.style == "|" else 1)
        for line, text in enumerate(map(str.strip, examples.value.split("\n")), first):
            if text.startswith("-"):
                yield line, text[1:].strip()
            elif text and not text.startswith("#"):
                raise InputError(f"{path}, line {line}: an example must start with '- '")
