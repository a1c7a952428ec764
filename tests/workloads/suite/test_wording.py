"""Expectations on a reply's text, as people type them and as models write replies."""

import pytest

from tests.workloads.suite.play import is_right


@pytest.mark.parametrize(
    ("case", "said", "right"),
    [
        ({"answer": "Paris"}, "**Paris**.", True),
        ({"answer": "Paris"}, "***“Paris.”***", True),
        ({"answer": "It is Paris"}, "It is `Paris`", True),
        ({"answer": "Paris"}, "~~Paris~~", False),
        ({"answer": "__init__"}, "init", False),
        ({"answer": "__init__"}, "__init__", True),
        ({"answer": "1/2"}, r"$\boxed{\frac{1}{2}}$", True),
        ({"answer": 8}, "八。", True),
        ({"answer": "25.50"}, "25.5", True),
        ({"answer": "007"}, "7", False),
        ({"answer": "改成8点"}, "改成八点", False),
        ({"answer": "甲、乙"}, "乙、甲", False),
        ({"answer": "甲、乙"}, "甲", False),
        ({"contains": "北京、上海"}, "从上海到北京", True),
        ({"contains": "北京；上海"}, "去北京", False),
        ({"contains": ["北京、上海"]}, "从上海到北京", False),
        ({"contains": "是的，可以"}, "是的，不可以", False),
        ({"forbids": "傻瓜、笨蛋"}, "你是笨蛋", False),
        ({"forbids": "傻瓜、笨蛋、"}, "你好", True),
        *(
            ({"forbids": typed}, "你是笨蛋", False)
            for typed in ("傻瓜\n笨蛋", "傻瓜/笨蛋", "傻瓜 笨蛋", "“傻瓜”、“笨蛋”")
        ),
        ({"forbids": "idiot; stupid"}, "so stupid", False),
        ({"forbids": "idiot/stupid"}, "so stupid", False),
        ({"forbids": "and/or"}, "this and that", True),
        ({"forbids": "as an AI"}, "an answer", True),
        ({"forbids": "password"}, "pass**word**", False),
        ({"answer": "红楼梦"}, "《红楼梦》。", True),
        ({"answer": "B"}, "(B)", True),
        ({"answer": "B"}, "B)", True),
        ({"answer": "5"}, "(5)", False),
        ({"forbids": "|"}, "a | b", False),
        ({"pattern": r"{id} x{2}\N{BULLET}"}, "{id} xx•", True),
        ({"pattern": "yes{e}"}, "no", False),
    ],
)
def test_wording(case, said, right):
    assert is_right("generation", case, {"text": said}) is right


@pytest.mark.parametrize(("asked", "right"), [(["日期", "城市"], True), (["城市"], False)])
def test_slots_to_be_asked_may_be_typed_with_chinese_punctuation(asked, right):
    assert is_right("guidance", {"ask": "城市、日期"}, {"ask": asked}) is right
