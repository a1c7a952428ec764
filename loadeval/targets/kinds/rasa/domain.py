"""Tells from a Rasa reply's text which slot it asks for, by the responses in the domain."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from loadeval.core.errors import InputError

NOT_UNDERSTOOD = "(not understood)"
# The responses that Rasa's own fallback actions, and its documentation, use.
_FALLBACKS = ("utter_default", "utter_ask_rephrase", "utter_please_rephrase")
_HOLE = re.compile(r"\{[^{}\n]+\}")


class _Response(Struct):
    text: Any = None


class _Form(Struct):
    required_slots: list[str] = []


class Domain(Struct):
    slots: dict[str, Any] | None = None
    forms: dict[str, _Form | None] | None = None
    responses: dict[str, list[_Response] | None] | None = None


def read_domain(path: Path) -> Domain:
    """A file, or a folder of them as Rasa allows."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    slots: dict[str, Any] = {}
    forms: dict[str, _Form | None] = {}
    responses: dict[str, list[_Response] | None] = {}
    for file in sorted(path.rglob("*.y*ml")) if path.is_dir() else [path]:
        try:
            part = msgspec.convert(YAML(typ="safe").load(file.read_text("utf-8-sig")) or {}, Domain)
        except (OSError, ValueError, YAMLError, RecursionError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise InputError(f"target.domain: {file}: {cause}") from None
        slots |= part.slots or {}
        forms |= part.forms or {}
        responses |= part.responses or {}
    if not responses:
        raise InputError(f"target.domain: {path} has no `responses`")
    return Domain(slots, forms, responses)


class Questions:
    def __init__(self, domain: Domain) -> None:
        slots = list(domain.slots or ())
        meanings = dict.fromkeys(_FALLBACKS, NOT_UNDERSTOOD)
        for form in ("", *(f"{form}_" for form in domain.forms or ())):
            meanings |= {f"utter_ask_{form}{slot}": slot for slot in slots}
        self._exact: dict[str, set[str]] = defaultdict(set)
        self._templates: list[tuple[list[str], str]] = []
        for name, variants in (domain.responses or {}).items():
            for variant in variants or ():
                text = _last_paragraph(variant.text) if isinstance(variant.text, str) else ""
                if _HOLE.sub("", text).strip() and name in meanings:
                    if len(pieces := _HOLE.split(text)) > 1:
                        self._templates.append((pieces, meanings[name]))
                    else:
                        self._exact[text].add(meanings[name])
        known = {meaning for _, meaning in self._templates}.union(*self._exact.values())
        forms = filter(None, (domain.forms or {}).values())
        # Otherwise a custom action asks for some slot, in words that the domain does not hold.
        self.complete = all(known.issuperset(form.required_slots) for form in forms)
        self.unknown = domain.responses is None  # there is no domain to go by

    def meanings(self, texts: list[str]) -> set[str]:
        """Of the last message that has any: a slot or NOT_UNDERSTOOD; several if they are alike."""
        fallback: set[str] = set()
        for text in map(_last_paragraph, reversed(texts)):
            found = self._exact.get(text) or {
                meaning for pieces, meaning in self._templates if _fits(pieces, text)
            }
            if found - {NOT_UNDERSTOOD}:
                return found
            fallback |= found
        return fallback


def _last_paragraph(text: str) -> str:
    """The REST channel sends each paragraph as a message of its own."""
    return text.strip().rpartition("\n\n")[2].strip()


def _fits(pieces: list[str], text: str) -> bool:
    """Whether the text is the pieces in order, with anything between them."""
    at = len(pieces[0]) if text.startswith(pieces[0]) else -1
    for piece in pieces[1:-1]:
        if at < 0 or (at := text.find(piece, at)) < 0:
            return False
        at += len(piece)
    return at >= 0 and text.endswith(pieces[-1], at)
