"""Masks secrets in all that is written or printed."""

import json
import re
from collections import deque
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, quote_plus

MASK = "***"
_START = 3  # secrets are found by their first characters; shorter ones cannot be told from words
_WORD = 8  # shorter secrets are masked only as whole words
_STUMP = 16  # this much of a longer secret is enough: a target or a label may cut it short
_REMEMBERED = 50_000
_TOKEN = re.compile(r"[\w.~+/=%-]*").match
_NEEDS_ESCAPES = re.compile(r"[^A-Za-z0-9._~-]").search


class Redactor:
    """Finds each secret in any letter case, also JSON-escaped or percent-encoded."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._fixed = {form for secret in secrets for form in _forms(secret)}
        # Cookies and tokens never stop coming, so only the latest are kept.
        self._recent: dict[str, tuple[set[str], deque[str]]] = {}
        self._allowed: set[str] = set()
        self._starts = {form[:_START] for form in self._fixed}
        self._lengths = {len(form) for form in self._fixed}

    def __bool__(self) -> bool:
        return bool(self._lengths)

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
                self._starts.add(form[:_START])
                self._lengths.add(len(form))
                if len(order) > _REMEMBERED:
                    held.remove(order.popleft())

    def text(self, text: str, limit: int | None = None) -> str:
        """Cuts at `limit` only after masking, so that no secret is left in part."""
        end = len(text) if limit is None else min(limit, len(text))
        pieces, kept = [], 0
        if self._lengths and text not in self._allowed:
            lowered = _lower(text[: end + max(self._lengths) + 1])
            for at in range(end):
                if lowered[at : at + _START] in self._starts and (size := self._match(lowered, at)):
                    if at >= kept:
                        pieces += [text[kept:at], MASK]
                    rest = _TOKEN(text, at + size) if size == _STUMP else None
                    kept = max(kept, rest.end() if rest else at + size)
        return "".join(pieces) + text[kept:end] + ("…" if max(kept, end) < len(text) else "")

    def value(self, value: Any, limit: int | None = None, depth: int = 30) -> Any:
        """The same for any JSON value."""
        if isinstance(value, str):
            return self.text(value, limit)
        if type(value) is int and self.text(str(value)) == MASK:
            return MASK
        if not depth:
            return "…"
        if isinstance(value, dict):
            pairs = list(value.items())[:limit]
            return {self.text(str(k), limit): self.value(v, limit, depth - 1) for k, v in pairs}
        if isinstance(value, list | tuple):
            return [self.value(item, limit, depth - 1) for item in value[:limit]]
        return value

    def _match(self, text: str, at: int) -> int:
        pools = [self._fixed, *(held for held, _ in self._recent.values())]
        for size in sorted(self._lengths, reverse=True):
            piece = text[at : at + size]
            if len(piece) == size and any(piece in pool for pool in pools):
                around = text[max(at - 1, 0) : at] + text[at + size : at + size + 1]
                if size >= _WORD or not re.search("[a-z0-9]", around):
                    return size
        return 0


def _lower(text: str) -> str:
    return text.replace("İ", "i").lower()  # the one letter whose lower case is longer


def _forms(secret: str) -> Iterable[str]:
    if len(secret) < _START:
        return ()
    if not _NEEDS_ESCAPES(secret):
        return secret.lower(), secret[:_STUMP].lower()
    escaped = json.dumps(secret)[1:-1]
    forms = [secret, escaped, escaped.replace("/", "\\/")]
    if "://" not in secret:  # a URL's start is only its host
        forms.append(secret[:_STUMP])
    forms.append(json.dumps(secret, ensure_ascii=False)[1:-1])
    raw = secret.encode(errors="replace")
    return {_lower(form) for form in (*forms, quote(raw), quote(raw, ""), quote_plus(raw))}
