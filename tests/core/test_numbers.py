"""The number in a reply, against numbers that are written out another way."""

import time
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loadeval.core.matching import Matcher, Words
from loadeval.core.numbers import last_number

seeded = settings(derandomize=True, deadline=None)
same = Matcher({}).same


def in_chinese(number):
    """By the school rule: digit by digit, with one 零 for each gap."""
    digits, written, after_gap = str(number), "", False
    for index, digit in enumerate(digits):
        place = len(digits) - index - 1
        if digit != "0":
            written += "零" * after_gap + "零一二三四五六七八九"[int(digit)]
            written += ("", "十", "百", "千")[place % 4]
        after_gap = digit == "0"
        if place in (4, 8) and int(digits[max(index - 3, 0) : index + 1]):
            written += "万" if place == 4 else "亿"
    return (written[1:] if written.startswith("一十") else written) or "零"


WHOLE = st.integers(0, 120) | st.lists(st.sampled_from("000123459"), min_size=1, max_size=12).map(
    lambda digits: int("".join(digits))
)


@seeded
@given(WHOLE, WHOLE, st.sampled_from(["{}", "3加5等于{}。", "一共有{}个苹果", "答案：**{}**"]))
def test_a_chinese_numeral_is_its_own_number_and_no_other(number, other, sentence):
    numeral = in_chinese(number)
    reply = sentence.format(numeral)
    assert last_number(reply) == number
    assert last_number(sentence.format("负" + numeral)) == -number
    assert same(numeral, other) == same(str(other), numeral) == (number == other)
    assert number in Words(reply)
    assert (other in Words(f"一共有{numeral}个")) == (number == other)


CENTS = st.integers(-30, 30).map(lambda n: n * 50) | st.integers(-(10**9), 10**9)
STYLES = [
    lambda sign, size: f"{sign}{size}",
    lambda sign, size: f"{sign}${size:,}",
    lambda sign, size: f"{sign.replace('-', '−')}€{size:,}",
    lambda sign, size: f"**{sign}{size:,}**",
    lambda sign, size: rf"$\boxed{{{sign}{f'{size:,}'.replace(',', '{,}')}}}$",
    lambda sign, size: rf"\({sign}\${f'{size:,}'.replace(',', ',' + chr(92) + '!')}\)",
]


@seeded
@given(CENTS, CENTS, st.sampled_from(STYLES))
def test_an_amount_is_its_own_number_and_no_other(cents, other_cents, style):
    amount = Decimal(cents).scaleb(-2)
    reply = f"The balance is {style('-' * (cents < 0), abs(amount))} today."
    assert last_number(reply) == cents / 100
    for wanted in (cents, other_cents, -cents):
        assert (wanted / 100 in Words(reply)) == (wanted == cents)
        assert same(wanted / 100, str(amount)) == (wanted == cents)


@pytest.mark.parametrize(
    ("reply", "number"),
    [
        ("$-5", -5),
        ("-US$5", -5),
        ("it is –5", -5),
        ("negative 5", -5),
        ("零下五度", -5),
        ("pages 3–5", 5),
        ("5%-8%", 8),
        ("1月-3月", 3),
        ("答案——5", 5),
        ("- 5 apples", 5),
        ("12 m²", 12),
        ("12㎡", 12),
        ("12 cm^3", 12),
        ("9.8 m·s⁻²", 9.8),
        (r"$12\,\text{m}^{2}$", 12),
        ("44 g of CO₂", 44),
        ("10²", 100),
        ("2^{10}", 1024),
        (r"1.5 \times 10^{-3}", 0.0015),
        ("3×10⁸ m/s", 3e8),
        ("70\u202f000", 70000),
        (r"70\,000", 70000),
        ("1.5 million", 1_500_000),
        ("3/4", 0.75),
        ("1½", 1.5),
        (r"-\frac{1}{2}", -0.5),
        (r"2\dfrac{1}{4}", 2.25),
        ("on 2030/1/7", 7),
        (r"\boxed{42}, by 2 methods", 42),
        (r"\boxed{41}, and not 42", 41),
        (r"\boxed{\text{none}} of the 3", None),
        (r"\sqrt{2}", None),
        (r"2\pi", None),
        ("1/0", None),
        ("9^999999", None),
        ("两", 2),
        ("他有两个苹果", 2),
        ("3.5万", 35000),
        ("3.5 万元", 35000),
        ("1亿2000万", 120_000_000),
        ("1,200万", 12_000_000),
        ("3万5", 35000),
        ("一百五", 150),
        ("三点五", 3.5),
        ("十二点零五", 12.05),
        ("三点五万", 35000),
        ("百分之五", 5),
        ("百分之12.5", 12.5),
        ("四分之三", 0.75),
        ("二〇二四年", 2024),
        ("壹佰贰拾元", 120),
        ("5千克", 5),
        ("考了一百分", 100),
        ("3减2，还剩一个。", 1),
        ("一共8个，请看一下", 8),
        ("答案是8，这是两个数的和，十分简单，只用三步就能算完", 8),
        ("答案是八，万一不对请再问一次。", 8),
        ("有3个，又买了5个，现在有八个苹果。", 8),
        ("百分之百", 100),
        ("只有一点", None),
        ("一共", None),
        ("等一下", None),
        ("这是一个好问题，十分感谢", None),
        ("张三周五画了三角形", None),
        ("千万别一一列举", None),
        ("三四十个", None),
        ("The answer is 42 [1].", 42),
        ("42 apples [1][2, 3]", 42),
        ("答案是42【3†source】", 42),
        ("It is 42.[^1]", 42),
        ("3 + 5 = [8]", 8),
        ("3加5，答案是【8】", 8),
        ("Step 2: the answer is [42]", 42),
        ("Result [42]", 42),
        ("1 200 euros", 1200),
        ("in 2024 200 came", 200),
        ("CHF 1'200", 1200),
        ("答案是1，200元", 1200),
        ("100，200", 200),
        ("₹1,00,000", 100_000),
        ("1.234,56 €", 1234.56),
        ("1 234,56 €", 1234.56),
        ("Das sind 2,5 Liter.", 2.5),
        ("2,5", None),
        ("1,1,2,3,5", 5),
        ("零下5度", -5),
        ("负3万", -30000),
        ("minus 5", -5),
        ("三块五", 3.5),
        ("3块5。", 3.5),
        ("3元5角", 3.5),
        ("10元3个", 3),
        ("两个半小时", 2.5),
        ("18 kg CO2", 18),
        ("USD5", 5),
        ("$2.5M", 2_500_000),
        ("2.5m", 2.5),
        (r"\frac12", 0.5),
        ("at 3:30", None),
        ("1比3", None),
        ("问题1：42", 42),
        ("Q1:42", 42),
        (r"\boxed{3, 5}", None),
        (r"\boxed{x=3 \text{ or } x=5}", None),
        (r"\boxed{x+2}", None),
        (r"\boxed{x = 2+3 = 5}", 5),
        (r"\boxed{5 \text{ m/s}}", 5),
    ],
)
def test_the_last_number(reply, number):
    assert last_number(reply) == (number and pytest.approx(number, rel=1e-14))


@pytest.mark.parametrize(
    "piece",
    [
        "a",
        "1",
        "1,",
        "1 ",
        "1/",
        "-",
        "*a ",
        "$a",
        "\\boxed{",
        "一",
        "三个",
        "²",
        "—",
        "\u0301\u0316",
    ],
)
def test_a_degenerate_reply_takes_linear_time(piece):
    """A step that is quadratic would take minutes."""
    reply = piece * (100_000 // len(piece))
    started_s = time.process_time()
    last_number(reply)
    words = Words(reply)
    assert "x" not in words and 77 not in words and not same(reply, ["x", 77])
    assert time.process_time() - started_s < 3
