"""Against Ollama, which also speaks the Messages and Responses APIs."""

import json
import os
import subprocess
from urllib.request import urlopen

import pytest

from tests.support.cli import free_port
from tests.support.hold import hold
from tests.targets.kinds.real import program, running

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
CASE = {"text": "Name a colour.", "answer": "red"}
LIMIT = 8


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    """LOADEVAL_OLLAMA_MODEL is a small chat model: a GGUF file, or a folder of safetensors."""
    command, model = program("LOADEVAL_OLLAMA"), program("LOADEVAL_OLLAMA_MODEL")
    folder, host = tmp_path_factory.mktemp("ollama"), f"127.0.0.1:{free_port()}"
    env = {"OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1", "HOME": str(folder)}
    (folder / "Modelfile").write_text(f"FROM {model}\nPARAMETER num_thread 1\n")
    with running([command, "serve"], folder, f"http://{host}", env):
        subprocess.run([command, "create", "small"], cwd=folder, env=os.environ | env, check=True)
        yield f"http://{host}"


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("ollama", {"options": {"temperature": 0, "num_predict": LIMIT}}),
        ("anthropic", {"temperature": 0, "max_tokens": LIMIT}),
        ("responses", {"temperature": 0, "max_output_tokens": LIMIT}),
    ],
)
def test_the_text_and_the_token_counts_are_the_servers(ollama, kind, keys):
    messages = [{"role": "user", "content": CASE["text"]}]
    options = {"temperature": 0, "num_predict": LIMIT}
    body = {"model": "small", "messages": messages, "stream": False, "options": options}
    with urlopen(f"{ollama}/api/chat", json.dumps(body).encode()) as response:
        own = json.load(response)
    target = {"kind": kind, "url": ollama, "model": "small", "request": keys}
    held = hold(target, cases=[CASE], suite={"function": "generation"})
    assert held.conversation.replies[0].text == own["message"]["content"]
    counts = {"prompt": own["prompt_eval_count"], "completion": own["eval_count"]}
    assert held.window.by("tokens", 0) == counts
