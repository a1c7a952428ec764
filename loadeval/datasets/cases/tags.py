"""Tagged tokens as a text and its entities. Reads BIO, IOB1, BIOES and BMES."""

import re
from collections.abc import Sequence

from loadeval.core.case import Case, Entity

TAG = re.compile(r"O|[BIMESLU]-\S+")
# Han, kana and their punctuation are written without spaces.
_UNSPACED = re.compile("[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef\U00020000-\U0003ffff]")


def tagged_case(tokens: Sequence[str], tags: Sequence[str], written: str = "") -> Case:
    """`written` is the text before it was cut up, if known. Raises ValueError for a bad tag."""
    if len(tags) != len(tokens):
        tag_count = f"{len(tags)} {'tag' if len(tags) == 1 else 'tags'}"
        token_count = f"{len(tokens)} {'token' if len(tokens) == 1 else 'tokens'}"
        raise ValueError(f"{tag_count} for the {token_count}")
    if (starts := token_starts(tokens, written)) is None:
        written = join_tokens(tokens)
        starts = token_starts(tokens, written) or []
    spans: list[tuple[str, int, int]] = []
    open_entity = None  # This is the type of the entity that the next token may go on with.
    for token, tag, start in zip(tokens, tags, starts, strict=True):
        if not TAG.fullmatch(tag):
            raise ValueError(f"'{tag}' is not a tag like O, B-city or I-city")
        name, end = tag[2:], start + len(token.strip())
        goes_on = name == open_entity and tag[0] in "IMEL"
        if start == end:
            # A space may lie inside an entity, but is never its first or last character.
            open_entity = name if goes_on and tag[0] in "IM" else None
            continue
        if goes_on:
            spans[-1] = (name, spans[-1][1], end)
        elif name:
            spans.append((name, start, end))
        open_entity = name if tag[0] in "BIM" else None
    entities = [Entity(name, written[start:end], start, end) for name, start, end in spans]
    return Case(written, entities=entities)


def join_tokens(tokens: Sequence[str]) -> str:
    text = " ".join(filter(str.strip, tokens))
    if not _UNSPACED.search(text):
        return text
    # Such sets are often tagged by character, digits and Latin letters too.
    by_character = all(len(token) <= 1 for token in tokens)
    text = ""
    for token in tokens:
        edges = text[-1:] + token[:1]
        needs_space = len(edges.strip()) == 2
        text += (
            f" {token}" if needs_space and not (by_character or _UNSPACED.search(edges)) else token
        )
    return text


def token_starts(tokens: Sequence[str], text: str) -> list[int] | None:
    """Where each token starts, if the text is made of just these and spaces."""
    starts, end = [], 0
    for token in map(str.strip, tokens):
        start = text.find(token, end)
        if start < 0 or text[end:start].strip():
            return None
        starts.append(start)
        end = start + len(token)
    return None if text[end:].strip() else starts
