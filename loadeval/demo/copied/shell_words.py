"""Splits a copied command into its words, as bash or cmd would. Nothing is expanded or run."""

import re
from collections.abc import Iterator

# Only cmd has a caret before a quote or at the end of a line. Older browsers used neither there.
_FOR_CMD = re.compile(r'\s*\S+\s+(--url\s+)?\^"|[^\n\']*\s\^\n')
_BASH_PIECE = re.compile(
    r"""(?P<space>[ \t]+|\\\n)|(?P<end>[\n;&|])|'(?P<single>[^']*)'"""
    r"""|\$'(?P<ansi>(?:[^'\\]|\\.)*+)'|"(?P<double>(?:[^"\\]|\\.)*+)"|\\?(?P<bare>[^'"]|(?<=\\).)""",
    re.DOTALL,
)
_CMD_PIECE = re.compile(
    r'(?P<space>[ \t]+)|(?P<end>[\n&|])|"(?P<double>(?:[^"\\]|\\.|"")*+)"|(?P<bare>[^"])', re.DOTALL
)
_ANSI_ESCAPE = re.compile(
    r"\\(?:(?:x(?=\w)|u|U)((?<=x)[\da-fA-F]{1,2}|(?<=u)[\da-fA-F]{1,4}|(?<=U)[\da-fA-F]{1,8})"
    r"|([0-7]{1,3})|(.))",
    re.DOTALL,
)
_ANSI_LETTERS = dict(zip("abfnrtv\\'\"", "\a\b\f\n\r\t\v\\'\"", strict=True))


def words_of(command: str) -> list[str]:
    """Raises ValueError, whose text quotes nothing, since any part may be a credential."""
    command = command.replace("\r\n", "\n").strip()
    is_for_cmd = bool(_FOR_CMD.match(command))
    if is_for_cmd:
        # A caret stands for the next character, looking past the end of its line.
        command = re.sub(r"\^\n?(.)", r"\1", command, flags=re.DOTALL)
    words: list[list[str]] = [[]]
    for piece in _pieces(command, _CMD_PIECE if is_for_cmd else _BASH_PIECE):
        sort = piece.lastgroup or ""
        if sort == "end":
            if re.search(r"\bcurl\b|^\s*-", command[piece.end() :]):
                raise ValueError("it holds more than one command; copy a single request")
            break
        if sort == "space":
            words.append([])
        else:
            words[-1].append(_unescaped(piece[sort], sort, is_for_cmd))
    return ["".join(word) for word in words if word]


def _pieces(command: str, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
    at = 0
    while at < len(command):
        if not (piece := pattern.match(command, at)):
            line = command.count("\n", 0, at) + 1
            raise ValueError(f"a quote on line {line} is never closed; copy the whole request")
        at = piece.end()
        yield piece


def _unescaped(text: str, sort: str, is_for_cmd: bool) -> str:
    if sort == "double":
        escapes = r'\\([\\"$`])|"(")' if is_for_cmd else r'\\([\\"$`])|\\\n()'
        return re.sub(escapes, r"\1\2", text)
    if sort == "ansi":
        # Browsers write \xe9 for a character and not for a byte, and an emoji as its two halves.
        text = _ANSI_ESCAPE.sub(_ansi_character, text)
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def _ansi_character(escape: re.Match[str]) -> str:
    hexadecimal, octal, letter = escape.groups()
    if letter:
        return _ANSI_LETTERS.get(letter, escape[0])
    return chr(int(hexadecimal, 16) if hexadecimal else int(octal, 8))
