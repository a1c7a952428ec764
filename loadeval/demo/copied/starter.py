"""Sends a copied request, and writes the scenario that its reply calls for."""

import asyncio
import io
import json
import re
import shlex
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

from ruamel.yaml import YAML

from loadeval.core.conversation import Conversation, Message, excerpt
from loadeval.core.errors import InputError, TurnError
from loadeval.core.meter import Meter
from loadeval.core.redaction import Redactor
from loadeval.core.text import printable
from loadeval.demo.copied import kinds
from loadeval.demo.copied.answer import Answer, find_answer, issued_session
from loadeval.demo.copied.curl import CopiedRequest, read_curl
from loadeval.demo.copied.request import ISSUED_ID, Ids, Template, texts_in
from loadeval.demo.starters import SCENARIO, refuse_if_taken, write_with_scenario
from loadeval.scenario.root import from_plain
from loadeval.scenario.secrets import secrets_in_header, values_in_query
from loadeval.targets.kinds.http.target import Http
from loadeval.targets.transport.http import UserConnections

_PROMPTS = "prompts.jsonl"
_SUITE = {"name": "prompts", "function": "generation", "data": _PROMPTS, "judge": "none"}
_TIMEOUT_S = 60  # A language model may take this long.
_LARGEST_FILE_BYTES = 500_000  # What is written from it must stay within a scenario's 1 MB.
_LONGEST_SHOWN = 300
_REFUSED_LOGIN = ("http_401", "http_403")
_MOST_IDS_TRIED = 4  # Each costs the bot one more message.
_LONGEST_OTHER = 60
_USUAL = {"method": "POST", "body": "json"}
_REST = """\
load: {users: 5, think: 1s..2s}

# Add your own messages to this file. To have the answers judged, label them and remove `judge`.
suites:
  - {name: prompts, function: generation, data: prompts.jsonl, judge: none}

# gates:
#   - latency.p99_ms < 2000
"""


class _Learnt(NamedTuple):
    target: dict[str, Any]
    answer: Answer
    template: Template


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
        target, answer, template = _learn_with_fewest_shared(copied, said)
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
    lines += ["If that is not its answer, set `text` to one of these:"] * bool(others)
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


def _template(file: Path, copied: CopiedRequest, said: str, ids: Ids) -> Template:
    try:
        return Template(copied, said, ids)
    except RecursionError:
        raise InputError(f"{file}: its body is nested too deeply") from None
    except ValueError as error:
        hint = "" if said.isascii() else ". Chrome's copy for cmd drops such letters; copy for bash"
        raise InputError(f"{file}: {error}{hint}") from None


def _learn_with_fewest_shared(copied: CopiedRequest, said: str) -> _Learnt:
    """An id stays as it was copied only if the server gives no answer with a new one."""
    unknown = list(Template(copied, said, Ids.FRESH).renewed)

    def attempt(kept: Collection[str]) -> _Learnt | None:
        try:
            return _learn(copied, said, kept)
        except (TurnError, ValueError) as error:
            if isinstance(error, TurnError) and not error.kind.startswith("http_"):
                raise
            return None

    if unknown and (learnt := attempt(())):
        return learnt
    learnt, kept = _learn(copied, said, unknown), set(unknown)
    for one in unknown[:_MOST_IDS_TRIED]:
        if len(kept) > 1 and (better := attempt(kept - {one})):
            learnt, kept = better, kept - {one}
    return learnt


def _learn(copied: CopiedRequest, said: str, kept: Collection[str]) -> _Learnt:
    """Only a request that was refused is tried again."""
    fresh = Template(copied, said, Ids.FRESH, kept)
    if kinds.is_sent_as_copied(copied.document, copied.url.path):
        tries = [Ids.KEPT]
    elif fresh.sessions and not any(fresh.sessions):
        tries = [Ids.ISSUED]
    else:
        tries = [Ids.FRESH, *[Ids.ISSUED] * fresh.names_session, *[Ids.KEPT] * bool(fresh.sessions)]
    refusals: list[str] = []
    for ids in tries:
        template = Template(copied, said, ids, kept)
        try:
            request, body, is_chunked = asyncio.run(_send(template, said))
            break
        except TurnError as error:
            if ids is tries[-1] or not error.kind.startswith("http_4"):
                raise
            refusals.append(error.kind)
    try:
        answer = find_answer(body, [said, *texts_in(copied.document)], is_chunked)
    except ValueError as error:
        raise ValueError(f"{error}: {excerpt(body)}") from None
    if kind := kinds.named_kind(copied.document, copied.url.path, answer.events):
        template = template if refusals and not fresh.names_session else fresh
        keys = kinds.keys_of_kind(kind, template.keys, "stream" in answer.keys)
        return _Learnt(_tidied(keys), answer, template)
    if ids is Ids.KEPT and fresh.names_session and refusals and refusals[0] not in _REFUSED_LOGIN:
        raise ValueError(
            "the server takes only conversations that another request has made. Write the "
            "scenario by hand, with that request under `session.setup`"
        )
    template, issued = template if refusals else fresh, issued_session(answer, request)
    if issued and template.names_session:
        template = Template(copied, said, Ids.ISSUED, kept)
    keys = _with_session(template, issued, answer)
    return _Learnt(_tidied(keys | {"timeout": f"{_TIMEOUT_S}s"}), answer, template)


def _with_session(
    template: Template, issued: tuple[str, str] | None, answer: Answer
) -> dict[str, Any]:
    """Where the server issued an id, later turns must send it back."""
    keys = template.keys | answer.keys
    if not issued or (not template.names_session and template.history):
        return keys
    name, path = issued
    if not template.names_session and isinstance(keys["request"], dict):
        keys["request"] = keys["request"] | {name: f"{{{ISSUED_ID}}}"}
    if "" in template.sessions:
        return keys | {"reply": keys.get("reply", {}) | {"session": path}}
    return keys | {"capture": {ISSUED_ID: path}}


def _tidied(keys: dict[str, Any]) -> dict[str, Any]:
    """Without the keys that say nothing. A `request` with no keys still says to send none."""
    return {
        key: value
        for key, value in keys.items()
        if (value and _USUAL.get(key) != value)
        or value is False
        or (key == "request" and "kind" not in keys)
    }


async def _send(template: Template, said: str) -> tuple[str, bytes, bool]:
    """Sends a first turn. Gives the request, the reply, and whether that came in chunks."""
    keys = _expanded(template.keys, template.variables.values)
    keys |= {"kind": "http", "capture": {ISSUED_ID: "`null`"}}
    if "" in template.sessions:
        keys["reply"] = {"session": "`null`"}  # The first turn then sends an empty id.
    scenario = from_plain({"target": keys, "suites": [_SUITE]})
    target, message = Http(scenario, Meter()), Message(said, len(said.encode()))
    talk = Conversation("prompts", 0, 0, uuid4().hex, [message], message=message, turn=1)
    route, channel = target.routes[talk.workload], UserConnections(target.transport)
    try:
        async with asyncio.timeout(_TIMEOUT_S):
            head, body, _ = await channel.fetch(talk, route.request(talk), route.encode_body(talk))
        return channel.last_request(), body, b"transfer-encoding" in head.fields
    except TimeoutError:
        raise TurnError("timeout", f"no whole reply within {_TIMEOUT_S} s") from None
    finally:
        channel.reset()
        await target.stop()


def _expanded(part: Any, values: dict[str, str]) -> Any:
    if isinstance(part, dict):
        return {key: _expanded(inner, values) for key, inner in part.items()}
    if isinstance(part, list):
        return [_expanded(inner, values) for inner in part]
    if isinstance(part, str):
        return re.sub(
            r"\$\$\{(\w+)\}|\$\{(\w+)\}", lambda m: values[m[2]] if m[2] else m[0][1:], part
        )
    return part
