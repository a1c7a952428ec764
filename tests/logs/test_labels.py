import pytest

from loadeval.core.errors import InputError
from loadeval.logs.labels import MAX_WORKLOADS, OTHER_LABELS, name_of
from tests.logs.logs import imported, steady


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("https://ada:pw@bot.test:8443/v1/chat?key=abc#top", "https://bot.test:8443/v1/chat"),
        ("GET /chat?q=two words&token=abc", "GET /chat"),
        ("/callback#access_token=abc", "/callback"),
        ("/chat?abcdef", "/chat"),
        ("/cart;jsessionid=A1/items", "/cart/items"),
        ("POST /users/17/sessions/9f1c2ab4-77aa", "POST /users/{id}/sessions/{id}"),
        ("https://t.test/bot123456:AAHdqTcvCH/send", "https://t.test/{id}/send"),
        ("/hooks/kQzXwPbLmNoRsTuVyZa/ada@example.com", "/hooks/{id}/{id}"),
        ("bot.test/users/17", "bot.test/users/{id}"),
        ("login password=hunter2 lang=en", "login password=*** lang=en"),
        ("/oauth2/v1/chat/completions", "/oauth2/v1/chat/completions"),
        ("01 Is it open? Ask #2 of 3/4", "01 Is it open? Ask #2 of 3/4"),
        ("""it's "new\"""", "it's 'new'"),
        ("two\nlines\x1b[2J", "two lines\\x1b[2J"),
        ("cafe\u0301", "café"),
        ("dialogues", "dialogues (label)"),
        (" ", "(no label)"),
    ],
)
def test_a_label_becomes_a_name_with_no_secret(label, name):
    assert name_of(label) == name_of(name) == name


def test_long_labels_stay_apart():
    names = {name_of("x" * 200 + ending) for ending in "ab"}
    assert [len(name) for name in names] == [100, 100]


def test_labels_that_never_repeat_are_pooled_with_exact_totals(tmp_path):
    rows = [row | {"label": f"question {at}"} for at, row in enumerate(steady(10))] + steady(10)
    run = imported(tmp_path, rows, gates=['suites."question 7".latency.max_ms < 100'])
    assert run.counts == {"chat": 80, "question 7": 1, OTHER_LABELS: 79}
    assert "49.38% of the requests" in run.notes[0]


def test_the_commonest_labels_are_kept(tmp_path):
    rows = [row for n in range(40) for row in steady(20 + n, users=1, every_ms=1000, label=f"s{n}")]
    counts = imported(tmp_path, rows).counts
    assert len(counts) == MAX_WORKLOADS
    assert counts == {f"s{n}": 20 + n for n in range(21, 40)} | {OTHER_LABELS: sum(range(20, 41))}


def test_a_gate_on_a_label_that_the_log_lacks_is_refused(tmp_path):
    with pytest.raises(InputError, match="has no 'caht'; did you mean 'chat'"):
        imported(tmp_path, steady(2), gates=["suites.caht.latency.p99_ms < 100"])
    assert [path.name for path in tmp_path.iterdir()] == ["log.csv"]
