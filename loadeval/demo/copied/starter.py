"""Writes the scenario that a copied request and its reply call for."""

import io
import json
import shlex
import sys
from pathlib import Path

from ruamel.yaml import YAML

from loadeval.core.errors import InputError, TurnError
from loadeval.core.redaction import Redactor
from loadeval.core.text import printable
from loadeval.demo.copied.curl import CopiedRequest, read_curl
from loadeval.demo.copied.probe import learn_target
from loadeval.demo.copied.request import Ids, RequestTemplate
from loadeval.demo.starters import SCENARIO, refuse_if_taken, write_with_scenario
from loadeval.scenario.secrets import secrets_in_header, values_in_query

_PROMPTS = "prompts.jsonl"
_LARGEST_FILE_BYTES = 500_000  # What is written from it must stay within a scenario's 1 MB.
_LONGEST_SHOWN = 300
_LONGEST_OTHER = 60
_REST = """\
load: {users: 5, think: 1s..2s}

# Add your own messages to this file. To have the answers judged, label them and remove `judge`.
suites:
  - {name: prompts, function: generation, data: prompts.jsonl, judge: none}

# gates:
#   - latency.p99_ms < 2000
"""


def exports(file: Path, said: str) -> str:
    """Shell commands that set every variable which a scenario from this request may need."""
    template = _template(file, _read(file), said, Ids.KEPT)
    pairs = template.variables.values.items()
    return "\n".join(f"export {name}={shlex.quote(value)}" for name, value in pairs)


def write_from_curl(file: Path, said: str, folder: Path) -> str:
    """Returns what to tell the user."""
    refuse_if_taken(folder, [SCENARIO, _PROMPTS])
    copied = _read(file)
    values = _template(file, copied, said, Ids.KEPT).variables.values
    secrets = [part for value in values.values() for part in secrets_in_header(value)]
    redactor = Redactor([*secrets, *(v for one in secrets for v in values_in_query(f"={one}"))])
    try:
        target, answer, template = learn_target(copied, said)
    except (TurnError, ValueError, RecursionError) as error:
        cause = redactor.text(str(error), 2 * _LONGEST_SHOWN)
        raise InputError(
            f"{file}: the request gave no answer, so nothing was written: {cause}"
        ) from None
    yaml, stream = YAML(), io.StringIO()
    yaml.width = sys.maxsize
    yaml.dump({"target": target}, stream)

    def shown(text: str, longest: int = _LONGEST_SHOWN) -> str:
        return printable(" ".join(redactor.text(text, longest).split()))

    others = {} if "kind" in target else answer.others
    comment = "".join(f"  # The answer might instead be at: {shown(path)}\n" for path in others)
    scenario = f"{stream.getvalue()}{comment}\n{_REST}"
    prompts = json.dumps({"text": said}, ensure_ascii=False) + "\n"
    wrote = write_with_scenario(folder, {SCENARIO: scenario.encode(), _PROMPTS: prompts.encode()})
    lines = [f"The bot answered: {shown(answer.text)}"]
    if others:
        lines.append("If that is not its answer, set `text` to one of these:")
    lines += [f"  {shown(path)}: {shown(text, _LONGEST_OTHER)}" for path, text in others.items()]
    lines.append(wrote)
    if renewed := ", ".join(template.renewed.values()):
        lines.append(f"Each session makes up its own id for: {shown(renewed)}")
    if shared := ", ".join(name for text, name in template.shared.items() if text in scenario):
        lines.append(
            f"All users share the copied value of: {shown(shared)}. If the bot keeps a conversation"
            " by that, they are all in one; give each its own with `accounts` or `session.setup`."
        )
    if needed := [name for name in values if f"${{{name}}}" in scenario]:
        again = shlex.join(["loadeval", "init", "--curl", str(file), "--said", said, "--exports"])
        lines += [
            f"The scenario reads these from the environment: {', '.join(needed)}",
            f"Only {file} holds their values, so keep it out of version control.",
            f'Set them with: eval "$({again})"',
        ]
    return "\n".join([*lines, "Next: loadeval run --duration 30s"])


def _read(file: Path) -> CopiedRequest:
    try:
        with file.open("rb") as opened:
            data = opened.read(_LARGEST_FILE_BYTES + 1)
        if len(data) > _LARGEST_FILE_BYTES:
            raise ValueError(f"it is over the limit of {_LARGEST_FILE_BYTES:,} bytes")
        return read_curl(data.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{file}: it is not UTF-8 text") from None
    except ValueError as error:
        raise InputError(f"{file}: {error}") from None


def _template(file: Path, copied: CopiedRequest, said: str, ids: Ids) -> RequestTemplate:
    try:
        return RequestTemplate(copied, said, ids)
    except RecursionError:
        raise InputError(f"{file}: its body is nested too deeply") from None
    except ValueError as error:
        hint = "" if said.isascii() else ". Chrome's copy for cmd drops such letters; copy for bash"
        raise InputError(f"{file}: {error}{hint}") from None
