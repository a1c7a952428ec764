"""Finds how a reply says that it succeeded, so that a failure under HTTP 200 is seen."""

import json
import re
from collections.abc import Iterator
from typing import Any

from loadeval.targets.path import quoted_key

STATUS_TEXT = re.compile(r"((err(or)?|ret|status|result)_?)?(msg|message)", re.IGNORECASE)
_CODE = re.compile(
    r"((err(or)?|ret(urn)?|status|result|resp(onse)?|biz)[-_]?)?code|err_?no|ret|rc|status|result",
    re.IGNORECASE,
)
_FLAG = re.compile(r"(is_?)?(ok|success(ful)?|succeeded)|status", re.IGNORECASE)
_ENVELOPE = re.compile(r"meta|head(er)?|base_?resp(onse)?|status|result", re.IGNORECASE)
_SUCCESS = re.compile(r"0+|200|ok|success(ful)?|succeeded|(请求|操作)?成功", re.IGNORECASE)
_FAILURE = re.compile(r"-\d+|[45]\d\d|error|fail(ed|ure)?|失败", re.IGNORECASE)
# Any other number under these keys is an error's code.
_ZERO_IF_WELL = re.compile(r"(.*\.)?err|base_?resp", re.IGNORECASE)


def failure_tests(document: Any, at: str = "") -> Iterator[str]:
    """Tests that are true of a failed reply. Raises ValueError if this reply is one."""
    fields = document if isinstance(document, dict) else {}
    # Beside such words a code means success, whatever its number.
    says_ok = any(
        (STATUS_TEXT.fullmatch(key) and _SUCCESS.fullmatch(str(value)))
        or (_FLAG.fullmatch(key) and value is True)
        for key, value in fields.items()
    )
    for key, value in fields.items():
        path, word = at + quoted_key(key), str(value)
        if isinstance(value, dict) and not at and _ENVELOPE.fullmatch(key):
            yield from failure_tests(value, f"{path}.")
        elif isinstance(value, bool) and _FLAG.fullmatch(key):
            if not value:
                raise ValueError("the reply reports a failure")
            yield f"{path} == `false`"
        elif type(value) in (int, str) and _CODE.fullmatch(key):
            if key.lower() == "result" and not word.isalpha():
                continue  # A number there may be the answer.
            if _SUCCESS.fullmatch(word) or (says_ok and word.isdecimal()):
                yield f"{path} != `{json.dumps(value, ensure_ascii=False)}`"
            elif _FAILURE.fullmatch(word) or (word.isdecimal() and _ZERO_IF_WELL.match(path)):
                raise ValueError("the reply reports a failure")


def reports_failure(document: Any) -> bool:
    try:
        list(failure_tests(document))
    except ValueError:
        return True
    return False


def event_failure_tests(events: list[Any]) -> list[str]:
    """A stream's events may leave a code out, and use words such as `status` for progress."""
    coded = (
        {key: value for key, value in event.items() if str(value).isdecimal()}
        for event in events
        if isinstance(event, dict)
    )
    tests = dict.fromkeys(test for event in coded for test in failure_tests(event))
    codes = [test.split(" != ") for test in tests]
    paths = [path for path, _ in codes]
    by_code = [f"{path} && {path} != {code}" for path, code in codes if paths.count(path) == 1]
    by_word = dict.fromkeys(
        f"ends_in({quoted_key(key)}, 'error fail failed failure 失败')"
        for event in events
        if isinstance(event, dict)
        for key, value in event.items()
        if _CODE.fullmatch(key) and str(value).isalpha() and _SUCCESS.fullmatch(str(value))
    )
    return [*by_code, *by_word]
