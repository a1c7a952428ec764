"""Loads a scenario file, both as it is run and as the record stores it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import Node

from loadeval.core.errors import InputError
from loadeval.scenario.environment import Environment
from loadeval.scenario.reader import MAX_DEPTH, Reader
from loadeval.scenario.root import Scenario, from_plain

# The YAML parser is pure Python, and would take minutes over a data file given by mistake.
MAX_BYTES = 1_000_000
_TYPES_IN_WORDS = {
    "object": "keys and values",
    "array": "a list",
    "str": "text",
    "null": "nothing",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
}


class ScenarioFile(NamedTuple):
    expanded: Scenario
    # This has `${NAME}` wherever the record must not hold the value. It is never run.
    unexpanded: Scenario


def load_scenario(
    path: Path, overrides: Mapping[str, object] | None = None, sends: bool = True
) -> Scenario:
    return read_scenario_file(path, overrides or {}, sends).expanded


def read_scenario_file(
    path: Path, overrides: Mapping[str, object], sends: bool = True
) -> ScenarioFile:
    """`overrides` come from the command line, and replace keys of the `load` section.

    A command that `sends` nothing does not need the environment variables of the target.
    """
    tree, environment = _parse_yaml(path), Environment(sends)
    expanded = _convert(Reader(path, environment.for_run, checks_syntax=True), tree, overrides)
    expanded.secrets += environment.secrets
    reader = Reader(path, environment.for_record, checks_syntax=False)
    return ScenarioFile(expanded, _convert(reader, tree, overrides))


def _parse_yaml(path: Path) -> Node | None:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: a scenario may be at most {MAX_BYTES:,} bytes")
        tree: Node | None = YAML(typ="safe", pure=True).compose(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8; save the file as UTF-8") from None
    except MarkedYAMLError as error:
        # The library's own text is not used, because it quotes the line, which may hold a secret.
        line = error.problem_mark.line + 1
        hint = "check the indentation, and quote text that holds { } : or #"
        raise InputError(f"{path}, line {line}: bad YAML: {error.problem}; {hint}") from None
    except YAMLError as error:
        raise InputError(f"{path}: bad YAML: {str(error).splitlines()[0]}") from None
    except RecursionError:
        raise InputError(f"{path}: nested more than {MAX_DEPTH} deep") from None
    return tree


def _convert(reader: Reader, tree: Node | None, overrides: Mapping[str, object]) -> Scenario:
    path = reader.path
    plain = reader.read(tree) if tree else None
    if not isinstance(plain, dict):
        raise InputError(f"{path}: expected keys such as `target` and `dialogues`")
    folder = (path.parent / str(plain.get("folder", "."))).resolve()
    plain["folder"] = str(folder)
    plain.setdefault("name", folder.name if path.stem == "loadeval" else path.stem)
    if overrides and isinstance(plain.setdefault("load", {}), dict):
        plain["load"] |= overrides
    try:
        return from_plain(plain)
    except msgspec.ValidationError as error:
        # The library's text has the form "cause - at `$.load.users`".
        cause, _, place = str(error).partition(" - at `$")
        place = place.partition("`")[0].strip(".").replace("[...]", "")
        if (option := place.removeprefix("load.")) in overrides:
            raise InputError(f"--{option}: {_in_plain_words(cause)}") from None
        reader.fail(place, _in_plain_words(cause))


def _in_plain_words(cause: str) -> str:
    def type_in_words(found: re.Match[str]) -> str:
        return _TYPES_IN_WORDS.get(found[1], f"'{found[1]}'")

    cause = re.sub(r"`(\w+)(?: \| \w+)*`", type_in_words, cause)
    cause = cause.replace("Object missing required field", "missing the key")
    cause = re.sub("^Invalid enum value (.*)", r"\1 is not one of the choices", cause)
    return cause.replace("Expected", "expected")
