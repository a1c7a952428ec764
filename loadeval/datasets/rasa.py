"""Cases from Rasa's NLU training data, in YAML."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec
from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.error import YAMLError

from loadeval.core.case import Case, Entity
from loadeval.core.errors import InputError
from loadeval.datasets.files import PlacedCase, open_text

# An entity is marked as [text](entity), [text](entity:value), [text]{...} or [text][{...}, {...}].
_MARKUP = re.compile(r"\[([^\[\]]+)\](?:\(([^:()]+)(?::([^()]+))?\)|(\{[^{}]+\}|\[\{[^\[\]]*\]))")


def read_rasa(path: Path, encoding: str) -> Iterator[PlacedCase]:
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
    for start, block in blocks:
        if "intent" in block:
            intent = _scalar(path, block["intent"])
            for line, marked in _examples(path, start, block):
                try:
                    yield "line", line, _case(marked, intent, synonyms)
                except msgspec.DecodeError as error:
                    raise InputError(f"{path}, line {line}: bad entity markup: {error}") from None
        elif not block.keys() & {"synonym", "regex", "lookup"}:
            raise InputError(f"{path}, line {start}: expected intent, synonym, regex or lookup")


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


def _case(marked: str, intent: str, synonyms: dict[str, str]) -> Case:
    text, read_to = "", 0
    entities = []
    for found in _MARKUP.finditer(marked):
        words, name, value, written = found.groups()
        text += marked[read_to : found.start()]
        labels = [Entity(name, value)]
        if written:
            written = f"[{written}]" if written[0] == "{" else written
            labels = msgspec.json.decode(written, type=list[Entity])
        for label in labels:
            # Without a value of its own, an entity means the name of its words' synonym block.
            meant = synonyms.get(words.casefold(), words) if label.value is None else label.value
            entities.append(Entity(label.entity, meant, len(text), len(text) + len(words)))
        text += words
        read_to = found.end()
    return Case(text + marked[read_to:], intent=intent, entities=entities)
