"""Masks secrets in all that is written or printed."""

import hashlib
import json
import re
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import quote, quote_plus

from loadeval.messages.phrase import Phrase, map_texts

MASK = "***"
# Given a secret as it stands in a text, it returns what is written in place of `MASK`.
Mask = Callable[[str], str]
_CUT = "…"
# Secrets are found by this many first characters. A shorter one cannot be told from a word.
_START_LENGTH = 3
# A shorter secret is masked only as a whole word, or `test` would be masked inside `latest`.
_ANYWHERE_LENGTH = 8
# This much of a longer secret is enough to mask, since a target or a label may cut it short.
_PREFIX_LENGTH = 16
# Cookies and tokens never stop coming, so each pool keeps only this many forms of the latest.
_POOL_SIZE = 50_000
# A reply may be nested without limit, and Python's stack may not.
_MAX_DEPTH = 30
# This much of a hidden text's digest tells one frequent reply from another.
_DIGEST_BYTES = 4
_rest_of_token = re.compile(r"[\w.~+/=%-]*").match
_needs_escapes = re.compile(r"[^A-Za-z0-9._~-]").search


class Redactor:
    """Finds each secret in any letter case, also JSON-escaped or percent-encoded."""

    def __init__(self, secrets: Iterable[str] = (), hiding_key: bytes = b"") -> None:
        """With a `hiding_key`, any text may hold a real user's words, and so none is shown."""
        self._hiding_key, self.hides_texts = hiding_key, bool(hiding_key)
        self._fixed = {form for secret in secrets for form in _forms(secret)}
        # Each pool holds its forms twice: in a set to look them up, and in the order they came.
        self._recent: dict[str, tuple[set[str], deque[str]]] = {}
        self._allowed: set[str] = set()
        self._starts = {form[:_START_LENGTH] for form in self._fixed}
        self._lengths = {len(form) for form in self._fixed}

    def __bool__(self) -> bool:
        return bool(self._lengths) or self.hides_texts

    def allow(self, texts: Iterable[str]) -> None:
        """The data's own labels and values are no secret, even if a cookie comes to hold one."""
        self._allowed = {text for text in set(texts) if self.text(text) == text}

    def remember(self, secret: str, pool: str) -> None:
        """Pools age apart, so that a flood of cookies cannot push a token out."""
        held, order = self._recent.get(pool) or self._recent.setdefault(pool, (set(), deque()))
        for form in _forms(secret):
            if form not in held:
                held.add(form)
                order.append(form)
                self._starts.add(form[:_START_LENGTH])
                self._lengths.add(len(form))
                if len(order) > _POOL_SIZE:
                    held.remove(order.popleft())

    def text(self, text: str, limit: int | None = None, mask: Mask | None = None) -> str:
        """A text from the data or the target, as it may be shown. Equal ones are hidden alike."""
        if not (self.hides_texts and text):
            return self.without_secrets(text, limit, mask)
        raw = text.encode(errors="replace")
        digest = hashlib.blake2s(raw, key=self._hiding_key, digest_size=_DIGEST_BYTES)
        return f"[hidden {digest.hexdigest()}]"

    def changes_to(self, texts: set[str]) -> dict[str, str]:
        """Each of the texts that may not be shown as it is, with what is shown instead."""
        shown = ((text, self.text(text)) for text in texts - self._allowed)
        return {text: masked for text, masked in shown if masked != text}

    def without_secrets(self, text: str, limit: int | None = None, mask: Mask | None = None) -> str:
        """Cuts at `limit` only after masking, so that no secret is left in part."""
        end = len(text) if limit is None else min(limit, len(text))
        pieces, start, done_to = [], 0, 0
        if self._lengths and text not in self._allowed:
            lowered = _lower(text[: end + max(self._lengths) + 1])
            for at in range(end):
                if lowered[at : at + _START_LENGTH] not in self._starts:
                    continue
                if length := self._secret_length(lowered, at):
                    # Secrets that overlap share one mask.
                    if at >= done_to:
                        pieces += [text[done_to:at], MASK]
                        start = at
                    # What follows a prefix is probably more of the same secret.
                    rest = _rest_of_token(text, at + length) if length == _PREFIX_LENGTH else None
                    done_to = max(done_to, rest.end() if rest else at + length)
                    if mask:
                        pieces[-1] = mask(text[start:done_to])
        is_cut = max(done_to, end) < len(text)
        return "".join(pieces) + text[done_to:end] + (_CUT if is_cut else "")

    def value(self, value: Any, limit: int | None = None, depth: int = _MAX_DEPTH) -> Any:
        """The same for any JSON value, or for a phrase."""
        if isinstance(value, str):
            return self.text(value, limit)
        if isinstance(value, Phrase):
            return map_texts(value, lambda text: self.text(text, limit))
        if self.hides_texts and isinstance(value, dict | list | tuple):
            return MASK
        if type(value) is int and self.text(str(value)) == MASK:
            return MASK
        if not depth:
            return _CUT
        if isinstance(value, dict):
            pairs = list(value.items())[:limit]
            return {self.text(str(k), limit): self.value(v, limit, depth - 1) for k, v in pairs}
        if isinstance(value, list | tuple):
            return [self.value(item, limit, depth - 1) for item in value[:limit]]
        return value

    def _secret_length(self, text: str, at: int) -> int:
        """Of the longest secret that starts there, or 0."""
        pools = [self._fixed, *(held for held, _ in self._recent.values())]
        for length in sorted(self._lengths, reverse=True):
            piece = text[at : at + length]
            if len(piece) == length and any(piece in pool for pool in pools):
                neighbours = text[max(at - 1, 0) : at] + text[at + length : at + length + 1]
                if length >= _ANYWHERE_LENGTH or not re.search("[a-z0-9]", neighbours):
                    return length
        return 0


def _lower(text: str) -> str:
    """Keeps every position. İ is the one letter whose lower case is two characters long."""
    return text.replace("İ", "i").lower()


def _forms(secret: str) -> Iterable[str]:
    """The ways in which a target may echo it, in lower case."""
    if len(secret) < _START_LENGTH:
        return ()
    if not _needs_escapes(secret):
        return secret.lower(), secret[:_PREFIX_LENGTH].lower()
    escaped = json.dumps(secret)[1:-1]
    forms = [secret, escaped, escaped.replace("/", "\\/")]
    # The prefix of a URL is only its host, which is no secret.
    if "://" not in secret:
        forms.append(secret[:_PREFIX_LENGTH])
    forms.append(json.dumps(secret, ensure_ascii=False)[1:-1])
    raw = secret.encode(errors="replace")
    return {_lower(form) for form in (*forms, quote(raw), quote(raw, ""), quote_plus(raw))}
