"""Test data against tables 1 and 2 of GB/T 41813.2. Only what the cases declare is counted."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping
from functools import lru_cache
from typing import Any

from loadeval.core.audit import DataStatus, Origin, Requirement
from loadeval.core.case import Case
from loadeval.core.errors import suggest
from loadeval.core.matching import fold
from loadeval.messages.phrase import phrase

# These give the least number of texts that the standard asks for in each class.
TABLE_1 = {
    **dict.fromkeys(("word", "phrase", "sentence", "dialogue", "paragraph", "article"), 5),
    **dict.fromkeys(("sensitive", "named_entity"), 1000),
    **dict.fromkeys(("special_format", "language", "character_set", "symbol"), 5),
    **dict.fromkeys(("garbled", "unsupported_language"), 5),
}
PER_DEFINED_BUSINESS = {"business": 200, "common": 3}
PER_UNDEFINED_BUSINESS = {"undefined": 3, "undefined_common": 3}
_SMALL_TALK_TEXTS = 1000
_ABNORMAL_TEXTS = 100
# Small talk needs this many characters on average, and so does each abnormal text.
MIN_LENGTH = 5

CLASSES = (*TABLE_1, *PER_DEFINED_BUSINESS, *PER_UNDEFINED_BUSINESS, "small_talk", "abnormal")
# These may each be followed by 文本 (text) or 类 (class).
_CHINESE_NAMES = {
    "word": "词 字 单字 单词 词语 字词 词汇",
    "phrase": "短语 词组",
    "sentence": "句子 单句 语句",
    "dialogue": "对话 多轮对话",
    "paragraph": "段落",
    "article": "文章 篇章",
    "sensitive": "敏感 敏感信息",
    "named_entity": "命名实体 实体",
    "special_format": "特殊格式",
    "language": "语种 语言 多语种 不同语种 特定语种",
    "character_set": "字符集 字符集编码 特殊字符集 特定字符集",
    "symbol": "符号 特殊符号",
    "garbled": "乱码",
    "unsupported_language": "不支持语种 不支持的语种 不支持语言 不支持的语言",
    "business": "业务 已定义业务 已定义场景或业务",
    "common": "常用 已定义业务常用 已定义场景或业务常用",
    "undefined": "未定义业务 未定义业务一般 未定义场景或业务 未定义场景或业务一般",
    "undefined_common": "未定义业务常用 未定义场景或业务常用",
    "small_talk": "闲聊",
    "abnormal": "异常",
}
_SPELLINGS = {f"{name}s".replace("tys", "ties"): name for name in CLASSES}
_SPELLINGS |= {
    word + ending: name
    for name, words in _CHINESE_NAMES.items()
    for word in words.split()
    for ending in ("", "文本", "类")
}
# The system is not meant to handle such a text, so it does not count toward a defined business.
_OUTSIDE_ANY_BUSINESS = frozenset(
    {*PER_UNDEFINED_BUSINESS, "small_talk", "abnormal", "garbled", "unsupported_language"}
)
_BY_PEOPLE = re.compile(
    r"\b(people|human|real|asr)\b|人工(?!智能)|真实|真人|语音识别", re.IGNORECASE
)
_BY_MODEL = re.compile(
    r"\b(model|llm|generated|synthetic)\b|模型|生成|合成|人工智能", re.IGNORECASE
)
_UNKNOWN_CLASSES_SHOWN = 5


class DataInventory:
    """The distinct texts of each class and business, with their lengths."""

    def __init__(self) -> None:
        # A text is kept under its class with no business, and again under each with its business.
        self._lengths: dict[tuple[str, str | None], dict[Hashable, int]] = defaultdict(dict)
        self._sources: Counter[str | None] = Counter()
        self._unknown_classes: Counter[str] = Counter()
        self._cases_without_class = 0

    def add(self, case: Case, key: Hashable, length: int, declare: Mapping[Any, str]) -> None:
        """Cases with one `key` count once. `declare` stands for what the case does not say."""
        declared = _classes_in(case.class_ or declare.get("class", ""))
        self._cases_without_class += not declared
        self._sources[case.source or declare.get("source")] += 1
        classes = declared | _classes_shown_by_labels(case)
        for name in classes:
            if name not in CLASSES:
                self._unknown_classes[name] += 1
            elif name != "abnormal" or length >= MIN_LENGTH:
                self._lengths[name, None][key] = length
        if business := case.business or declare.get("business"):
            if case.reject or classes & _OUTSIDE_ANY_BUSINESS:
                counted_as = PER_UNDEFINED_BUSINESS.keys() & classes
            else:
                counted_as = {"business", *(classes & {"common"})}
            for name in counted_as:
                self._lengths[name, business][key] = length

    def merge(self, other: "DataInventory") -> None:
        for key, lengths in other._lengths.items():
            self._lengths[key] |= lengths
        self._sources += other._sources
        self._unknown_classes += other._unknown_classes
        self._cases_without_class += other._cases_without_class

    def lengths(self, name: str, business: str | None = None) -> list[int]:
        return list(self._lengths.get((name, business), {}).values())

    def businesses(self, classes: Collection[str]) -> list[str]:
        """Those that have a text in any of `classes`."""
        return sorted(
            {business for name, business in self._lengths if business and name in classes}
        )

    def requirements(self) -> list[Requirement]:
        return [
            *(self._requirement(1, name, needs) for name, needs in TABLE_1.items()),
            *self._for_each_business(PER_DEFINED_BUSINESS),
            *self._for_each_business(PER_UNDEFINED_BUSINESS),
            self._small_talk(),
            self._requirement(2, "abnormal", _ABNORMAL_TEXTS),
        ]

    def origin(self) -> Origin:
        """The standard wants data that people wrote or collected, and labelled."""
        origin = Origin(people=0, model=0, not_declared=0, status=DataStatus.NOT_DECLARED)
        for source, count in self._sources.items():
            words = (source or "").replace("_", " ")
            # A source that names both, such as "real texts, model labels", is not by people.
            if _BY_MODEL.search(words):
                origin.model += count
            elif _BY_PEOPLE.search(words):
                origin.people += count
            else:
                origin.not_declared += count
        if origin.model:
            origin.status = DataStatus.SHORT
        elif origin.people and not origin.not_declared:
            origin.status = DataStatus.MET
        return origin

    def notes(self) -> list[str]:
        return [
            f"class '{name}' (cases: {count:,}) is not one of the standard's; "
            + suggest(name, CLASSES)
            for name, count in self._unknown_classes.most_common(_UNKNOWN_CLASSES_SHOWN)
        ]

    def _for_each_business(self, needed: Mapping[str, int]) -> list[Requirement]:
        businesses = self.businesses(needed)
        rows = []
        for name, needs in needed.items():
            rows += [self._requirement(2, name, needs, business) for business in businesses]
            if not businesses:
                row = self._requirement(2, name, needs)
                row.has, row.status = None, DataStatus.NOT_DECLARED
                rows.append(row)
        return rows

    def _small_talk(self) -> Requirement:
        row = self._requirement(2, "small_talk", _SMALL_TALK_TEXTS)
        lengths = self.lengths("small_talk")
        if sum(lengths) < MIN_LENGTH * len(lengths):
            row.status = DataStatus.SHORT
            row.note = phrase("audit.too_brief", mean=sum(lengths) / len(lengths), needs=MIN_LENGTH)
        return row

    def _requirement(
        self, table: int, name: str, needs: int, business: str | None = None
    ) -> Requirement:
        has = len(self._lengths.get((name, business), ()))
        status = DataStatus.MET if has >= needs else DataStatus.SHORT
        row = Requirement(
            table=table, class_=name, business=business, needs=needs, has=has, status=status
        )
        # With none found, they may yet be among the cases that name no class.
        if not has and (self._cases_without_class or not self._sources):
            row.has, row.status = None, DataStatus.NOT_DECLARED
        return row


@lru_cache(1024)
def _classes_in(written: str) -> frozenset[str]:
    """A cell may name several, in the plural, and with spaces or hyphens for underscores."""
    names = (re.sub(r"[\s-]+", "_", name.strip()) for name in re.split("[,;|、]", fold(written)))
    return frozenset(_SPELLINGS.get(name, name) for name in names if name)


def _classes_shown_by_labels(case: Case) -> set[str]:
    labels = {"sensitive": case.sensitive, "named_entity": case.entities, "dialogue": case.turns}
    return {name for name, label in labels.items() if label}
