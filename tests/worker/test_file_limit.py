import resource

import pytest

from loadeval.core.errors import InputError
from loadeval.scenario.root import from_plain
from loadeval.worker.file_limit import raise_file_limit


def test_a_reply_by_another_route_needs_a_second_file_for_each_user(monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda _: (200, 200))
    monkeypatch.setattr(resource, "setrlimit", lambda *_: None)
    target = {"kind": "http", "url": "http://127.0.0.1/"}
    rest = {"load": {"users": 100}, "dialogues": {"tasks": "-"}}
    raise_file_limit(from_plain({"target": target} | rest), 1)
    polled = target | {"receive": {"poll": "/replies/{session}"}}
    with pytest.raises(InputError, match="need 264 open files"):
        raise_file_limit(from_plain({"target": polled} | rest), 1)
