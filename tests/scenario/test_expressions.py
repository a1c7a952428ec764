import pytest

from loadeval.core.errors import InputError
from loadeval.scenario.load import load_scenario
from loadeval.targets.path import compile_path

URL = "url: 'http://127.0.0.1:1'"
TARGET, DIALOGUES = f"target: {{{URL}}}\n", "dialogues: {tasks: t.csv}\n"
# In each of these the expression, HERE, is on line 2.
PATH_PLACES = [
    DIALOGUES + f"target: {{{URL}, reply: {{intent: HERE}}}}",
    *(
        DIALOGUES + f"target: {{{URL}, stream: {{{keys}}}}}"
        for keys in ("text: HERE", "text: t, end: HERE", "text: t, error: HERE")
    ),
    *(
        DIALOGUES + f"target: {{kind: websocket, url: 'ws://127.0.0.1:1', {key}: HERE}}"
        for key in ("end", "ignore", "turn", "greeting_end")
    ),
    TARGET + "suites: [{name: s, function: intent, data: c.csv, reply: {intent: HERE}}]",
    TARGET + "accounts: {setup: [{url: /in, capture: {token: HERE}}]}\n" + DIALOGUES,
    TARGET + "session: {verify: {url: /is, slots: HERE}}\n" + DIALOGUES,
    TARGET + "session: {verify: {url: /is, ok: HERE}}\n" + DIALOGUES,
]
PATTERN_PLACES = [
    *(
        TARGET + f"dialogues: {{tasks: t.csv, {keys}}}"
        for keys in (
            "patterns: {ask: {food: HERE}}",
            "patterns: {slots: {food: HERE}}",
            "patterns: {done: HERE}",
            "rules: [{when: HERE, say: hi}]",
        )
    ),
    DIALOGUES + "target: {kind: process, command: [cat], ready: HERE}",
    DIALOGUES + "target: {kind: process, command: [cat], log: HERE}",
    TARGET + "invariants: [{name: i, forbid: HERE}]\n" + DIALOGUES,
    TARGET + "invariants: [{name: i, require: HERE}]\n" + DIALOGUES,
    TARGET + "watch: [{name: w, match: HERE}]\n" + DIALOGUES,
]


def load(saved, scenario, expression):
    return load_scenario(saved(scenario.replace("HERE", f"'{expression}'")))


def bracketed(levels):
    return "(" * levels + "a" + ")" * levels


@pytest.mark.parametrize("scenario", PATH_PLACES + PATTERN_PLACES)
def test_every_expression_has_a_limit_and_the_error_gives_its_line(saved, scenario):
    load(saved, scenario, bracketed(100))
    with pytest.raises(InputError, match=r"s\.yaml, line 2: .* is nested more than 100 deep"):
        load(saved, scenario, bracketed(101))


@pytest.mark.parametrize(
    "path",
    [bracketed(5000), "!" * 5000 + "a", "a" + " || a" * 5000, "a" + "[*]" * 200, "a" + "|a" * 200],
    ids=lambda path: path[:8],
)
def test_a_deep_path_is_refused_in_a_short_message(saved, path):
    with pytest.raises(InputError, match="nested more than 100 deep") as error:
        load(saved, PATH_PLACES[0], path)
    assert len(str(error.value)) < 500


@pytest.mark.parametrize(
    ("path", "value"),
    [("b || " * 99 + "a", 1), ("!" * 98 + "a", True), ("not_null(" * 99 + "a" + ")" * 99, 1)],
    ids=["or", "not", "function"],
)
def test_a_path_at_the_limit_can_be_evaluated(saved, path, value):
    reply = load(saved, PATH_PLACES[0], path).target.reply
    assert compile_path(reply["intent"])({"a": 1}) == value


def test_brackets_that_are_only_text_do_not_count(saved):
    pattern = r"\(" * 200 + "[(]" * 200
    assert load(saved, PATTERN_PLACES[2], pattern).dialogues.patterns.done == pattern


@pytest.mark.parametrize(
    ("scenario", "expression", "cause"),
    [
        (PATH_PLACES[0], "", "not a JMESPath expression"),
        (PATTERN_PLACES[1], "thai", r"needs a \(group\)"),
        (PATTERN_PLACES[2], "(", "not a regular expression"),
        (PATTERN_PLACES[2], "a{99999999999999999999}", "not a regular expression"),
        (PATTERN_PLACES[-1], "a{99999999999999999999}", "not a regular expression"),
    ],
)
def test_a_bad_expression_is_named_with_its_line(saved, scenario, expression, cause):
    with pytest.raises(InputError, match=f"line 2: .*{cause}"):
        load(saved, scenario, expression)


def test_a_process_may_be_matched_by_text_that_is_no_expression(saved):
    assert load(saved, PATTERN_PLACES[-1], "bot (old").watch[0].match == "bot (old"


@pytest.mark.parametrize("scenario", [PATH_PLACES[0], PATTERN_PLACES[2]])
def test_the_error_does_not_show_a_value_from_the_environment(saved, monkeypatch, scenario):
    monkeypatch.setenv("KEY", "(?P=hush) hush")
    with pytest.raises(InputError, match=r"'\$\{KEY\}' is not a") as error:
        load(saved, scenario, "${KEY}")
    assert "hush" not in str(error.value)
