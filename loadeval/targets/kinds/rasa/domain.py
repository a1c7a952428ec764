"""Tells from a Rasa reply's text which slot it asks for, by the responses in the domain."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from loadeval.core.errors import InputError

NOT_UNDERSTOOD = "(not understood)"
INTERNAL_ERROR = "(internal error)"
# These are the responses that Rasa's own fallback actions, and its documentation, use.
_FALLBACKS = ("utter_default", "utter_ask_rephrase", "utter_please_rephrase")
# Rasa Pro says this when an action or its language model has failed. A domain may reword it.
_APOLOGY = "utter_internal_error_rasa"
_DEFAULT_APOLOGY = "Sorry, I am having trouble with that. Please try again in a few minutes."
# Rasa Pro asks for these once a flow is over, so they are no part of a task.
_CLOSING_SLOTS = ("continue_conversation", "csat_score")
_PLACEHOLDER = re.compile(r"\{[^{}\n]+\}")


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
    """The domain's texts that ask for a slot, report an error, or say that Rasa did not follow."""

    def __init__(self, domain: Domain) -> None:
        self.has_domain = domain.responses is not None
        self._exact: dict[str, set[str]] = defaultdict(set)
        self._exact[_DEFAULT_APOLOGY].add(INTERNAL_ERROR)
        self._templates: list[tuple[list[str], str]] = []
        meanings = _meanings_by_response(domain)
        for name, variants in (domain.responses or {}).items():
            for variant in variants or ():
                if name in meanings and isinstance(variant.text, str):
                    self._add(_last_paragraph(variant.text), meanings[name])
        known = {meaning for _, meaning in self._templates}.union(*self._exact.values())
        forms = filter(None, (domain.forms or {}).values())
        # Where this is false, a custom action asks for some slot in words that the domain lacks.
        self.covers_all_forms = all(known.issuperset(form.required_slots) for form in forms)
        # A domain does not list flows, so only a tracker can settle this.
        self.may_have_flows = self.has_domain and (
            not domain.forms or _APOLOGY in (domain.responses or ())
        )

    def _add(self, text: str, meaning: str) -> None:
        pieces = _PLACEHOLDER.split(text)
        if not "".join(pieces).strip():
            return  # A text that is all placeholders would match every reply.
        if len(pieces) > 1:
            self._templates.append((pieces, meaning))
        else:
            self._exact[text].add(meaning)

    def meanings(self, texts: list[str]) -> set[str]:
        """The slot that the last question asks for, or else NOT_UNDERSTOOD, or else nothing.

        There are several where the domain asks for different slots in the same words. An apology
        for an error gives INTERNAL_ERROR, even if a question follows it.
        """
        meanings: set[str] = set()
        for text in map(_last_paragraph, texts):
            found = self._exact.get(text) or {
                meaning for pieces, meaning in self._templates if _fits(pieces, text)
            }
            if found == {INTERNAL_ERROR}:
                return found
            if found - {NOT_UNDERSTOOD} or not meanings:
                meanings = found
        return meanings


def _meanings_by_response(domain: Domain) -> dict[str, str]:
    """Rasa asks for a slot with `utter_ask_SLOT` or `utter_ask_FORM_SLOT`."""
    meanings = dict.fromkeys(_FALLBACKS, NOT_UNDERSTOOD) | {_APOLOGY: INTERNAL_ERROR}
    forms = filter(None, (domain.forms or {}).values())
    in_forms = {slot for form in forms for slot in form.required_slots}
    slots = [slot for slot in domain.slots or () if slot not in _CLOSING_SLOTS or slot in in_forms]
    prefixes = ["utter_ask_", *(f"utter_ask_{form}_" for form in domain.forms or ())]
    for prefix in prefixes:
        meanings |= {prefix + slot: slot for slot in slots}
    return meanings


def _last_paragraph(text: str) -> str:
    """The REST channel sends each paragraph as a message of its own."""
    return text.strip().rpartition("\n\n")[2].strip()


def _fits(pieces: list[str], text: str) -> bool:
    """Whether the text is the pieces in order, with anything between them."""
    first, *middle, last = pieces
    if not text.startswith(first):
        return False
    position = len(first)
    for piece in middle:
        if (position := text.find(piece, position)) < 0:
            return False
        position += len(piece)
    return text.endswith(last, position)
