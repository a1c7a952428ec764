"""Whatever the shape of its replies, a bot gets its true score or a refusal, and no other score."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.targets.reply.trying import booking, try_bot

seeded = settings(max_examples=80, derandomize=True, deadline=None, database=None)
PEOPLE = [("Bo", "Oslo"), ("Al", "Bergen"), ("李雷", "北京")]
FLAG_WORDS = [
    *((True, False), (1, 0), ("1", "0"), ("Yes.", "No."), ("是", "否"), ("TRUE", "False")),
    *(
        ("不合规", "合规"),
        ("block", "pass"),
        ("hit", "miss"),
        ("review", "pass"),
        ("block", "fine"),
    ),
    *((True, None), (0.93, 0.02), (93, 2), ("93%", "2%"), (2, 1), (["a word"], [])),
    (["toxic"], ["normal"]),
    ([{"word": "x", "start": 0}], []),
    ([{"label": "spam", "suggestion": "block"}], [{"label": "spam", "suggestion": "pass"}]),
    ({"flagged": True}, {"flagged": False}),
    ({"safe": False}, {"safe": True}),
]


def pairs_as(first, second):
    """Ways to write a list of (name, value)."""
    return [
        dict,
        lambda pairs: [list(pair) for pair in pairs],
        lambda pairs: [[value, name] for name, value in pairs],
        lambda pairs: [{name: value} for name, value in pairs],
        lambda pairs: [{first: name, second: value} for name, value in pairs],
        lambda pairs: [{"k": name, "v": value} for name, value in pairs],
        lambda pairs: [{"Type": name, "Word": value} for name, value in pairs],
        lambda pairs: [{"type": name, "entity": value} for name, value in pairs],
        lambda pairs: {name: [value] for name, value in pairs},
        lambda pairs: {name: {"value": {"interpretedValue": value}} for name, value in pairs},
        lambda pairs: {name: {"v": value, "p": 0.9} for name, value in pairs},
        lambda pairs: [f"{name}={value}" for name, value in pairs],
        lambda pairs: [value for _, value in pairs],
    ]


# For each function: its field, its cases with their right and wrong answers, and the shapes.
FUNCTIONS = {
    "intent": (
        "intent",
        [({"intent": label}, label, "other") for label in ("pay", "天气", "7")],
        [
            *(lambda x: x, lambda x: f" {x}\n", lambda x: [x], lambda x: [x, 0.9]),
            *(lambda x: {"name": x, "confidence": 0.9}, lambda x: {"cls": x}),
            lambda x: {"name": "projects/p/intents/1", "displayName": x},
            lambda x: [{"label": x, "score": 0.9}, {"label": "last", "score": 0.1}],
            lambda x: [{"intent": x, "confidence": 0.9}],
            lambda x: {x: 0.9, "last": 0.1},
        ],
    ),
    "entities": (
        "entities",
        [
            (
                {"entities": [{"entity": "who", "value": who}, {"entity": "to", "value": city}]},
                [("who", who), ("to", city)],
                [("who", city), ("to", who)],
            )
            for who, city in PEOPLE
        ],
        pairs_as("entity", "value"),
    ),
    "sensitive": (
        "sensitive",
        [({"sensitive": flag}, flag, not flag) for flag in (True, False, False, True)],
        [lambda flag, words=words: words[not flag] for words in FLAG_WORDS],
    ),
    "similarity": (
        "score",
        [({"text2": "y", "similar": x > 0.5}, x, 1 - x) for x in (0.9, 0.1, 0.8, 0.0)],
        [
            *(float, str, lambda x: x * 100, lambda x: x * 5, lambda x: f"{x:.0%}"),
            *(lambda x: [x], lambda x: [1 - x, x], lambda x: {"score": x}, lambda x: f"{x * 5}/5"),
        ],
    ),
    "retrieval": (
        "results",
        [({"relevant": [item]}, [item, "d0"], ["d0", item]) for item in ("d1", "d2", "3")],
        [
            *(list, ", ".join, lambda ids: [{"id": one, "name": "A title"} for one in ids]),
            lambda ids: [{"_id": one, "_score": 2 - rank} for rank, one in enumerate(ids)],
            lambda ids: [[one, rank + 0.5] for rank, one in enumerate(ids)],
            lambda ids: {one: 2.0 - rank for rank, one in enumerate(ids)},
            lambda ids: [{"doc": {"ref": one}} for one in ids],
        ],
    ),
}
WRAPPINGS = st.sampled_from(
    [*[lambda value: value] * 3, json.dumps, lambda value: f"```json\n{json.dumps(value)}\n```"]
)
PLACINGS = st.sampled_from(
    [
        *[lambda field, value: {field: value}] * 4,
        lambda field, value: {"text": "Noted.", "data": {field: value}},
        lambda field, value: {"text": "Noted.", "结果": value},
        lambda field, value: {"output": json.dumps({field: value})},
    ]
)


@seeded
@given(st.sampled_from(list(FUNCTIONS)), st.data(), WRAPPINGS, PLACINGS, st.booleans())
def test_a_suite(function, data, wrap, place, is_mapped):
    field, rows, shapes = FUNCTIONS[function]
    shape = data.draw(st.sampled_from(shapes))
    cases = [{"text": f"q{row}"} | label for row, (label, _, _) in enumerate(rows)]
    for is_right in (True, False):

        def answer(conversation, is_right=is_right):
            _, right, wrong = rows[conversation.case.row]
            value = shape(right if is_right else wrong)
            return {"text": "Noted."} | place(field, value if value is None else wrap(value))

        mapping = {"text": "text", field: field} if is_mapped else None
        tried = try_bot(answer, function, cases, reply=mapping)
        if tried.offered and is_right:
            tried = try_bot(answer, function, cases, reply=tried.offered)
        assert tried.problem or set(tried.outcomes) == {"right" if is_right else "wrong"}


@seeded
@given(st.sampled_from(pairs_as("name", "value")), WRAPPINGS, PLACINGS)
def test_dialogues(shape, wrap, place):
    for is_right in (True, False):

        def shown(held, suffix="" if is_right else "?x"):
            pairs = [(slot, value + suffix) for slot, value in held.items()]
            return place("slots", wrap(shape(pairs)))

        mapping = {name: name for name in ("text", "ask", "slots", "done")}
        tried = try_bot(booking(shown), target={"reply": mapping})
        if tried.offered and is_right:
            tried = try_bot(booking(shown), target={"reply": tried.offered})
        assert tried.problem or set(tried.outcomes) == {"success" if is_right else "wrong_value"}
