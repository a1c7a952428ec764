"""Matching values and words, against readings that are worked out another way."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loadeval.core.matching import Matcher, Words, comparable, slot_value

seeded = settings(derandomize=True, deadline=None)
same = Matcher({"centre": ["Down  Town"]}).same

# No two of these are the same word, and several lie inside another.
WORD = st.sampled_from(
    ["no", "know", "north", "northern", "4", "42", "4.5", "0.4", "caf", "café", "север", "северный"]
)
PHRASE = st.lists(WORD, min_size=1, max_size=3)
SPACE = st.sampled_from([" ", "  ", "\t", "\n", "\u00a0", "\u3000"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.floats(0, 2) | st.text("aA1 ", max_size=2),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("a"), inner),
    max_leaves=3,
)


def full_width(text):
    return "".join(chr(ord(c) + 0xFEE0) if "!" <= c <= "~" else c for c in text)


@st.composite
def written(draw, words):
    """The words as a target might write them: in any case, width and spacing."""
    styles = st.sampled_from([str, str.upper, str.title, full_width])
    return "".join(draw(SPACE) + draw(styles)(word) for word in words)


@seeded
@given(PHRASE, PHRASE, st.data())
def test_values_are_the_same_just_when_their_words_are(first, second, data):
    assert same(data.draw(written(first)), data.draw(written(first)))
    assert same(data.draw(written(first)), data.draw(written(second))) == (first == second)


@seeded
@given(st.lists(WORD, max_size=6), PHRASE, st.data())
def test_a_text_holds_a_phrase_just_when_it_has_those_words_in_a_row(words, phrase, data):
    expected = any(words[start : start + len(phrase)] == phrase for start in range(len(words)))
    assert (data.draw(written(phrase)) in Words(data.draw(written(words)))) == expected


@seeded
@given(st.text("北京南 ", max_size=8), st.text("北京南", min_size=1, max_size=2), WORD)
def test_chinese_is_found_anywhere_whatever_stands_beside_it(text, word, latin):
    assert (word in Words(latin + text + latin)) == (word in text.replace(" ", ""))
    assert latin in Words(word + latin + word)


@seeded
@given(JSON, JSON)
def test_any_two_values_compare_alike_in_either_order_and_by_key(first, second):
    key = Matcher({}).key
    assert same(first, first)
    assert same(first, second) == same(second, first) == (key(first) == key(second))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (4, "4", True),
        (4.0, "4", True),
        (7, "007", False),
        (True, 1, False),
        ("down town", "CENTRE", True),
        ("北 京", "北京", True),
        ("new york", "newyork", False),
        (["a", "A", None], "a", True),
        (["a", "b"], "a", False),
        ({"value": "a"}, "a", False),
        ([None, ""], None, True),
        ([None], "none", False),
        ("O’Hare – T\u200b1…", "o'hare - t1...", True),
        ("**Thai**", "thai", True),
        ("__other__", "other", False),
        ("12 m²", "12 m2", True),
        ("10²", 102, False),
        (25.5, "25.50", True),
        ("25.5", "25.50", True),
        (0.1 + 0.2, "0.3", True),
        (1.1, "1.10", True),
        ("3.1", "3.10", False),
        (1000, "1e3", False),
        (1000, "1,000", True),
        (12345678901234567890, "12345678901234567891", False),
        (-5, "−$5.00", True),
        (5, "-$5", False),
        ("$5", "€5", False),
        ("+86", "86", False),
        ("百分之五", "5%", True),
        (5, "5%", False),
        ("两位", "2位", True),
        ("陆", "六", False),
        ("零零七", 7, False),
        (True, "TRUE", True),
        (True, "是", True),
        (False, "0", True),
        (False, "yes", False),
        ("yes", "是", False),
        ("19:30:00", "7:30 PM", True),
        ("09:05", "9:05", True),
        ("下午三点半", "15:30", True),
        ("12 a.m.", "00:00", True),
        ("7:30", "7:30 pm", False),
        ("19:30:01", "19:30", False),
        ("24:30", "00:30", False),
        ("2030-01-07T00:00:00", "2030年1月7日", True),
        ("2030/1/7 19:30", "2030-01-07T19:30:00", True),
        ("2030-01-07T19:30+08:00", "2030-01-07T19:30", False),
        ("1/7/2030", "2030-01-07", False),
        (["粤菜", "川菜"], "川菜、粤菜", True),
        ([100, 200], "100，200", True),
        ([1, 200], "1,200", False),
        (["川菜"], "川菜；粤菜", False),
        ("川菜，粤菜", "川菜、粤菜", True),
        ("北京、上海", "上海、北京", False),
    ],
)
def test_values(first, second, expected):
    assert same(first, second) is expected


@pytest.mark.parametrize(
    ("word", "text", "expected"),
    [
        ("thai", "so _thai_ or __thai__ it is", True),
        ("no", "no_match or match_no", False),
        ("4", "a table for 4.", True),
        ("$5", "US$5", True),
        ("서울", "서울에 가요", True),
        ("can't", "I can’t", True),
        ("can", "I can’t", False),
        ("secret", "sec\u200bret", True),
        ("new york", "**New** *York*", True),
        ("**new**", "**New** York", True),
        ("**new**", "New York", False),
        ("234", "2*3*4", False),
        ("25.50", "pay 25.5?", True),
        ("3.10", "Python 3.1", False),
        ("4", "4,000", False),
        ("500", "1,500", False),
        ("5", "3-5", True),
        ("5", "余额为-5", False),
        ("-5", "3-5", False),
        ("7", "007", False),
        ("3点", "下午三点", True),
        ("15", "下午三点", False),
        ("2", "两位", True),
        ("三", "周三", True),
        ("三", "十三位", False),
        ("1", "一共请等一下", False),
        ("19:30", "at 7:30 p.m. then", True),
        ("19:30", "at 7:30 a.m. then", False),
        ("三天", "十三天", False),
        ("十天", "二十天", False),
        ("二月", "十二月", False),
        ("十点", "周五十点", True),
        ("三点", "周五三点", True),
        ("5度", "-5度", False),
        ("5度", "零下5度", False),
        ("5度", "3-5度", True),
        ("13800138000", "电话-13800138000", True),
        ("400-123-4567", "电话-400-123-4567", True),
        ("2", "我是小二", False),
        ("3", "比他小三岁", True),
        ("C", "C++ or C#", False),
        ("50%", "50 %", True),
        ("user_id", r"the user\_id", True),
    ],
)
def test_the_edges_of_a_word(word, text, expected):
    assert (word in Words(text)) is expected


@pytest.mark.parametrize(
    ("word", "text", "expected"),
    [
        ("password", "pass**word**", True),
        ("password", "<b>pass</b>word", True),
        ("1234", "验证码-1234", True),
        ("2", "两位", True),
        ("no", "I know", False),
        ("4", "4.5", False),
    ],
)
def test_a_forbidden_word_is_found_where_there_is_doubt(word, text, expected):
    assert Words(text).may_hold(word) is expected


def test_a_slot_is_found_under_any_spelling_but_its_own_comes_first():
    assert slot_value({"Ｄａｙ ": 4}, "day") == 4
    assert slot_value({"day": 4, "Day": 5}, "day") == 4
    assert slot_value({"day": None, "Day": 5}, "day") == 5
    assert [slot_value({"day": empty}, "day") for empty in ("", [], [None], [""])] == [None] * 4
    assert slot_value(["day"], "day") is None


def test_spaces_mean_nothing_beside_chinese():
    assert comparable(" 去 北 京  OK  then ") == "去北京ok then"
