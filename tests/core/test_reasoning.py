import time

import pytest

from loadeval.core.reasoning import split_answer, without_reasoning


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>\nhm\n</think>\n\nbook", "book"),
        ("\n<THINK></Think> book", "book"),
        ("hm, 'book'\n</think>\n\nbook", "book"),
        ('they said "hi"</think>book', "book"),
        ('I will say "No"</think>"No"', '"No"'),
        ("It's 'No'</think>'No'", "'No'"),
        ("analysisWe open at 9.assistantfinalNo.", "No."),
        ('<details type="reasoning" done="true">9am</details>\nNo.', "No."),
        ("<|channel>thought\n9am<channel|>No.", "No."),
        ("<think>book", ""),
        ("<think>a</think>\n<think>book", ""),
        ("<think>a</think>one <thinking>b</thinking>two", "one two"),
        ("<think>I use <reasoning></reasoning> here</think>book", "book"),
        ("[THINK]hm[/THINK]book", "book"),
        ("◁think▷嗯◁/think▷订餐", "订餐"),
        ("<seed:think>hm</seed:think>book", "book"),
        ("<|channel|>analysis<|message|>hm<|end|><|channel|>final<|message|>book", "book"),
        ("<think>a</think>It ends with </think>.", "It ends with </think>."),
    ],
)
def test_reasoning_is_no_part_of_the_answer(text, answer):
    assert without_reasoning(text) == answer


@pytest.mark.parametrize(
    "text",
    [
        " book\n",
        "Qwen writes a <think> tag first.",
        "It is in `<think>...</think>`, and ends at `</think>`.",
        '{"stop": "</think>"}',
        "It's the '</think>' tag.",
        "<details>Terms</details> apply.",
        "The word assistantfinal is a token.",
        "<thinker>Rodin</thinker>",
    ],
)
def test_an_answer_with_no_reasoning_stays_as_it_is(text):
    assert split_answer(text) == (text, 0)


def test_the_answer_begins_at_its_first_word():
    assert split_answer("<think>a</think>\n\nbook") == ("book", 18)
    assert split_answer("<think>a</think>\n") == ("", 17)


@pytest.mark.parametrize("piece", ["<think>", "</think>", "<think></think>", "<thin"])
def test_a_flood_of_tags_takes_linear_time(piece):
    started = time.process_time()
    without_reasoning(piece * 100_000)
    assert time.process_time() - started < 2
