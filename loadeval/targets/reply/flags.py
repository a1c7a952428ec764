"""The spellings of flags and of error codes. A word that is not known is never guessed at."""

import re
from collections.abc import Mapping
from typing import Any

from loadeval.core.matching import fold
from loadeval.core.template import as_text
from loadeval.messages.phrase import phrase
from loadeval.scenario.target import FlagWords
from loadeval.targets.reply.values import UnreadableValue, first_of, keyed, read_number, squeezed

# Each pair holds the words for yes and those for no, as `squeezed` gives them.
_ANY_FLAG = ("true yes y t on 1 1.0 是 是的", "false no n f off 0 0.0 none null 否 不是 无")
_WORDS = {
    "done": (
        "done finished complete completed end ended close closed fulfilled readyforfulfillment "
        "完成 已完成 结束 已结束",
        "ongoing inprogress incomplete pending active open continue elicitslot elicitintent "
        "confirmintent 进行中 未完成 未结束",
    ),
    "rejected": (
        "reject rejected refused 拒识 拒绝 已拒识",
        "accept accepted 接受 未拒识 不拒识 非拒识",
    ),
    "sensitive": (
        "sensitive flagged unsafe block blocked reject rejected risky toxic harmful noncompliant "
        "notsafe 敏感 不合规 违规 不通过 拒绝 拦截 不安全 有风险",
        "notsensitive nonsensitive safe pass passed ok normal clean allow allowed harmless "
        "nontoxic compliant nonlabel 不敏感 非敏感 合规 通过 正常 安全 无风险",
    ),
    # Any other value is an error, and is shown as one.
    "error": ("", "ok success successful succeeded noerror 200 成功 正常 请求成功 操作成功"),
}
_ALL_ZEROS = re.compile("0+")
_CODE_KEYS = ("code", "errcode", "errorcode", "statuscode", "errno", "status")
# An object with one of these points at a part of the text, and so is a finding.
_FINDING_KEYS = ("word", "words", "keyword", "text", "value", "match", "start")


class Flags:
    def __init__(self, declared: Mapping[str, FlagWords]) -> None:
        self._declared = declared
        self._meanings = {}
        for field, (yes, no) in _WORDS.items():
            words = declared.get(field) or FlagWords(
                [*_ANY_FLAG[0].split(), *yes.split()], [*_ANY_FLAG[1].split(), *no.split()]
            )
            self._meanings[field] = dict.fromkeys(map(_word, words.means_yes), True)
            self._meanings[field] |= dict.fromkeys(map(_word, words.means_no), False)

    def flag(self, field: str, value: Any) -> bool:
        if isinstance(value, dict | list):
            if not value:
                return False
            if isinstance(value, dict) or len(value) > 1:
                raise ValueError
            return self.flag(field, value[0])
        if (meaning := self._meaning(field, value)) is None:
            raise UnreadableValue(phrase("unread.unknown_word", field=field))
        return meaning

    def sensitive(self, value: Any, percent_of: float) -> bool | float:
        """A flag, a list of findings, or a score."""
        if isinstance(value, dict) and "flagged" in value:
            return self.flag("sensitive", value["flagged"])
        if isinstance(value, list):
            return any(map(self._is_finding, value))
        if "sensitive" in self._declared or isinstance(value, bool | dict):
            return self.flag("sensitive", value)
        try:
            return read_number(value, percent_of)
        except ValueError:
            return self.flag("sensitive", value)

    def _is_finding(self, item: Any) -> bool:
        if isinstance(item, str):
            # A word that is not known is one that the filter found.
            return self._meaning("sensitive", item) is not False
        if isinstance(item, dict) and "flagged" not in item:
            words = (word for word in item.values() if isinstance(word, str | bool) and word != "")
            says_no = any(self._meaning("sensitive", word) is False for word in words)
            if says_no or keyed(item).keys().isdisjoint(_FINDING_KEYS):
                raise UnreadableValue(phrase("unread.findings_or_checks"))
            return True
        if type(item) is float and "sensitive" not in self._declared:
            raise UnreadableValue(phrase("unread.several_scores"))
        return self.flag("sensitive", item["flagged"] if isinstance(item, dict) else item)

    def error(self, value: Any) -> str | None:
        """The error as text, or None for a value that means success."""
        code = first_of(keyed(value), _CODE_KEYS) if isinstance(value, dict) else value
        if code is None and value:
            code = [part for part in value.values() if part]
        if code is None or code == [] or self._meaning("error", code) is False:
            return None
        return as_text(value)

    def _meaning(self, field: str, value: Any) -> bool | None:
        if isinstance(value, dict | list):
            return None
        word = _word(value)
        # A blank says no, and a test such as `code == 4` gives a plain true or false.
        usual = False if not word else value if type(value) is bool and field != "error" else None
        return self._meanings[field].get(word, usual)


def _word(value: object) -> str:
    """YAML reads a declared 0000 as 0. The minus of a code such as -1 is kept."""
    word = fold(value).rstrip(".!。")
    return "0" if _ALL_ZEROS.fullmatch(word) else word[:1] + squeezed(word[1:])
