import msgspec
import psutil
import pytest

from loadeval.core.window import Window
from loadeval.messages.phrase import Phrase, render
from loadeval.monitor.processes import cgroup
from tests.monitor.conftest import kill
from tests.monitor.test_cgroup import Groups


def owners(watching, at_s):
    watching.sample(window := Window(), at_s)
    return {owner for owner, _ in window.gauges}


def test_a_failing_source_is_logged_and_stops_no_other(puppet, sampler, monkeypatch, caplog):
    broken, sound = puppet(), puppet()
    watching = sampler({"name": "broken", "pid": broken.pid}, {"pid": sound.pid})
    num_threads = psutil.Process.num_threads

    def fail_for_one(process):
        if process.pid == broken.pid:
            raise IndexError("a short line in /proc")
        return num_threads(process)

    with monkeypatch.context() as patch:
        patch.setattr(psutil.Process, "num_threads", fail_for_one)
        assert owners(watching, 0) == {"host", "bot", "tester"}
    assert "Could not sample watch 'broken'" in caplog.text
    assert "a short line in /proc" in caplog.text
    assert owners(watching, 1) == {"host", "broken", "bot", "tester"}


@pytest.mark.parametrize(
    ("lang", "found", "exited"),
    [
        ("en", " (pid {}), found by its pid", "pid {} exited"),
        ("zh", "（进程 {}），按进程号找到", "进程 {} 已退出"),
    ],
)
def test_descriptions_and_events_read_the_same_once_stored(puppet, sampler, lang, found, exited):
    def stored(text):
        return render(msgspec.msgpack.decode(msgspec.msgpack.encode(text), type=Phrase), lang)

    bot = puppet()
    watching = sampler({"pid": bot.pid})
    assert stored(watching.watched["bot"]).endswith(found.format(bot.pid))
    kill(bot)
    watching.sample(window := Window(), 0)
    assert [stored(event.detail) for event in window.marks] == [exited.format(bot.pid)]


def test_a_cgroup_can_be_named(puppet, sampler, tmp_path, monkeypatch):
    monkeypatch.setattr(cgroup, "MOUNT", tmp_path)
    Groups(tmp_path, version=2).set([puppet().pid], "bot.service")
    watching = sampler({"cgroup": "bot"})
    assert "/bot.service" in str(watching.watched["bot"])
    assert "bot" in owners(watching, 0)
