"""The named kinds against the frameworks' own servers. The first two are quick enough for CI."""

import secrets

import pytest

from tests.targets.kinds.real import framework, hold_returns

LANGGRAPH = "langgraph dev --no-browser --no-reload --host 127.0.0.1 --port {port}"
LITELLM = "litellm --config config.yaml --host 127.0.0.1 --port {port}"
LITELLM_KEY = f"sk-{secrets.token_hex(16)}"
# These keep the two servers from calling their makers.
QUIET = {
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LANGSMITH_TRACING": "false",
    "LITELLM_TELEMETRY": "False",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "true",
}
TURNS = 16  # Four tasks, each of an opening and three answers.


def server(name, command, **env):
    @pytest.fixture(scope="module")
    def url(tmp_path_factory):
        with framework(
            name, tmp_path_factory.mktemp(name), *command.split(), env=QUIET | env
        ) as at:
            yield at

    return url


vercel = server("vercel", "node server.mjs")
pydantic_ai = server("pydantic-ai", "python agent.py")
a2a = server("a2a", "python agent.py")
langgraph = server("langgraph", LANGGRAPH)
litellm = server("litellm", LITELLM, LITELLM_MASTER_KEY=LITELLM_KEY)


def holds(folder, target, **dialogues):
    summary = hold_returns(folder, target, **dialogues)
    assert (summary["turns"]["ok"], summary["turns"]["failed"]) == (TURNS, 0)
    assert summary["dialogues"]["success_rate"] == 1
    return summary


def fails_where_planted(folder, target):
    """The server fails on the word "fail", which the user says in one dialogue of the two."""
    (folder / "planted").mkdir()
    (folder / "planted/t.csv").write_text("order,item,reason\nA101,lamp,late\nA202,fail,late\n")
    summary = hold_returns(folder / "planted", target, tasks="t.csv")
    assert (summary["turns"]["ok"], summary["turns"]["failed"]) == (6, 1)
    assert summary["dialogues"]["success_rate"] == 0.5
    assert summary["turns"]["errors"].keys() <= {"target_error", "bad_reply"}


def test_vercel(vercel, tmp_path):
    target = {"kind": "vercel", "url": f"{vercel}/api/chat"}
    assert holds(tmp_path, target)["first_token"]["count"] == TURNS
    fails_where_planted(tmp_path, target)


def test_vercels_plain_text(vercel, tmp_path):
    holds(tmp_path, {"kind": "vercel", "url": f"{vercel}/api/text", "stream": {"format": "text"}})


@pytest.mark.parametrize(("kind", "path"), [("ag-ui", "/agui"), ("vercel", "/vercel")])
def test_pydantic_ai(pydantic_ai, tmp_path, kind, path):
    """Its reasoning asks the wrong question, and with no patterns the slots come from its tool."""
    target = {"kind": kind, "url": pydantic_ai + path}
    ask = {"order": "order number", "item": "which item", "reason": "why are you"}
    summary = holds(tmp_path, target, patterns={"ask": ask, "done": "Return opened"})
    assert summary["first_reasoning"]["count"] == summary["first_token"]["count"] == TURNS
    fails_where_planted(tmp_path, target)


VERSION_0_3 = {
    "headers": {"A2A-Version": "0.3"},
    "request": {
        "method": "message/stream",
        "params": {"message": {"role": "user", "parts": [{"kind": "text", "text": "{text}"}]}},
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("keys", [{}, {"stream": False}, VERSION_0_3], ids=["1.0", "whole", "0.3"])
def test_a2a(a2a, tmp_path, keys):
    holds(tmp_path, target := {"kind": "a2a", "url": a2a} | keys)
    fails_where_planted(tmp_path, target)


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_langgraph(langgraph, tmp_path):
    target = {"kind": "langgraph", "url": langgraph}
    assert holds(tmp_path, target)["first_token"]["count"] == TURNS
    fails_where_planted(tmp_path, target)


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("kind", ["anthropic", "responses"])
@pytest.mark.parametrize("stream", [True, False])
def test_litellm(litellm, tmp_path, kind, stream):
    target = {"kind": kind, "url": litellm, "model": "returns", "api_key": LITELLM_KEY}
    tokens = holds(tmp_path, target | {"stream": stream})["tokens"]
    assert (tokens["prompt"], tokens["completion"]) == (100 * TURNS, 10 * TURNS)
    if stream:
        fails_where_planted(tmp_path, target)
