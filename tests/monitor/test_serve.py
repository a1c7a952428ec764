import subprocess
import sys
from contextlib import closing
from itertools import count
from types import SimpleNamespace

import pytest

from loadeval.monitor.sampler import Watcher
from loadeval.monitor.serve import WatchCollector
from loadeval.scenario.watch import Watch
from tests.monitor.conftest import kill


def test_it_serves_a_trees_gauges_its_workers_exits_and_its_death(puppet):
    bot = puppet()
    bot.do("listen(); pid = fork()")
    clock = SimpleNamespace(elapsed_s=count(0, 10).__next__)
    with closing(Watcher([Watch(name="bot", pid=bot.pid)])) as watcher:
        collector = WatchCollector(watcher, clock)

        def scrape():
            samples = [sample for family in collector.collect() for sample in family.samples]
            return {
                ":".join(
                    [each.name.removeprefix("loadeval_target_"), *each.labels.values()]
                ): each.value
                for each in samples
            }

        page = scrape()
        assert (page["up"], page["processes"], page["worker_exits_total:other"]) == (1, 2, 0)
        another = WatchCollector(watcher, clock).collect()
        assert [page["identity"]] == [
            each.samples[0].value for each in another if each.name.endswith("identity")
        ]
        assert 0 < page["memory_bytes"] < page["resident_memory_bytes"]
        bot.do("os.kill(pid, 9); os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)")
        page = scrape()
        assert (page["up"], page["zombies"], page["worker_exits_total:other"]) == (1, 1, 1)
        kill(bot)
        page = scrape()
        assert (page["up"], page["worker_exits_total:other"], "memory_bytes" in page) == (
            0,
            1,
            False,
        )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--cgroup", "bot", "--pid", "1"], "none of --pid"),
        (["--cgroup", "no/such/group"], "cgroup"),
    ],
)
def test_the_command_refuses_a_cgroup_that_it_cannot_watch(tmp_path, arguments, cause):
    command = [sys.executable, "-m", "loadeval", "watch", "--metrics-port", "0", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, cwd=tmp_path)
    assert (result.returncode, cause in result.stderr) == (2, True)
    assert "Traceback" not in result.stderr
