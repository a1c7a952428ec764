"""The groups are folders of files in the kernel's formats. The processes in them are real."""

import os
import shutil
from pathlib import Path

import psutil
import pytest

from loadeval.core.errors import InputError
from loadeval.core.lives import WORKER_EXITS
from loadeval.core.window import Window
from loadeval.monitor.gpu import GpuSource
from loadeval.monitor.processes import cgroup
from loadeval.monitor.processes.cgroup_source import CgroupSource
from loadeval.monitor.processes.table import ProcessTable
from tests.monitor.conftest import kill, read

MB = 2**20
UNIT = "system.slice/bot.service"


class Groups:
    def __init__(self, mount, version):
        self.mount, self.version = mount, version
        self.hierarchy = mount / "memory" if version == 1 else mount
        self._write(self.hierarchy, {"cgroup.procs": ""})
        self._write(mount, {"cgroup.controllers": "cpu memory pids"} if version == 2 else {})

    def set(self, pids, path=UNIT, cpu_s=0, kills=0, limit_mb=None):
        """Its memory is 50 MB anonymous, 7 MB shared and 3 MB of swap, beside 900 MB of cache."""
        files = {"cgroup.procs": "\n".join(map(str, pids))}
        if self.version == 1:
            files["memory.stat"] = (
                f"cache 0\nrss 4096\nshmem 0\nswap 0\ntotal_cache {907 * MB}\ntotal_rss {50 * MB}\n"
                f"total_rss_huge {2 * MB}\ntotal_shmem {7 * MB}\ntotal_swap {3 * MB}"
            )
            files["memory.oom_control"] = f"oom_kill_disable 0\nunder_oom 0\noom_kill {kills}"
            files["memory.limit_in_bytes"] = limit_mb * MB if limit_mb else 9223372036854771712
            self._write(self.mount / "cpuacct" / path, {"cpuacct.usage": cpu_s * 10**9})
        else:
            files["memory.stat"] = (
                f"anon {50 * MB}\nfile {907 * MB}\nkernel_stack 16384\nsock 0\nshmem {7 * MB}\n"
                f"anon_thp {2 * MB}\ninactive_anon 4096"
            )
            files["memory.swap.current"] = 3 * MB
            files["memory.events"] = f"low 0\nhigh 0\nmax 9\noom 5\noom_kill {kills}"
            files["memory.max"] = limit_mb * MB if limit_mb else "max"
            files["cpu.stat"] = f"usage_usec {cpu_s * 10**6}\nuser_usec 1\nsystem_usec 1"
        self._write(self.hierarchy / path, files)

    def _write(self, folder, files):
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(f"{text}\n")


@pytest.fixture(params=[1, 2], ids=["v1", "v2"])
def groups(request, tmp_path, monkeypatch):
    monkeypatch.setattr(cgroup, "MOUNT", tmp_path / "cgroup")
    return Groups(cgroup.MOUNT, request.param)


def watch(path=UNIT):
    return CgroupSource("bot", path, ProcessTable(GpuSource()))


def news(source, at_s):
    window = Window()
    source.sample(window, at_s)
    return [f"{event.kind}: {event.detail}" for event in window.marks], window.by(WORKER_EXITS, 1)


def test_memory_and_cpu_are_the_groups_and_the_rest_its_processes(groups, puppet):
    bot, inner = puppet(), puppet()
    bot.do("listen(); os.waitid(os.P_PID, fork(int), os.WEXITED | os.WNOWAIT); elsewhere = fork()")
    groups.set([], "system.slice", limit_mb=512)
    groups.set([inner.pid, 0], f"{UNIT}/inner")
    groups.set([bot.pid], cpu_s=100)
    source = watch()
    read(source, 0)
    groups.set([bot.pid], cpu_s=103)
    gauges, events = read(source, 2)
    expected = {"memory": 60 * MB, "memory_limit": 512 * MB, "cpu": 1.5}
    expected |= {"processes": 2, "zombies": 1, "sockets": 1}
    assert ({name: gauges[name] for name in expected}, events) == (expected, [])


def test_a_group_with_no_limit_has_the_hosts(groups, puppet):
    groups.set([puppet().pid])
    assert read(watch(), 0)[0]["memory_limit"] == psutil.virtual_memory().total


def test_a_kill_for_memory_counts_once_and_old_ones_never(groups, puppet):
    bot, worker = puppet(), puppet()
    groups.set([bot.pid, worker.pid], kills=4)
    source = watch()
    assert news(source, 0) == news(source, 60) == ([], {})
    groups.set([bot.pid, worker.pid], kills=5)
    assert news(source, 61) == ([], {})
    groups.set([bot.pid], kills=5)
    assert news(source, 62) == ([], {"out_of_memory": 1})
    assert news(source, 70) == ([], {})


def test_the_kill_of_a_process_that_was_never_seen_counts(groups, puppet):
    groups.set(pids := [puppet().pid])
    source = watch()
    groups.set(pids, kills=1)
    assert [news(source, at_s)[1] for at_s in (1, 4, 5)] == [{}, {"out_of_memory": 1}, {}]


def test_a_main_process_that_is_still_dying_is_one_death_and_no_worker(groups, puppet):
    groups.set(pids := [puppet().pid])
    source = watch()
    groups.set(pids, kills=1)
    assert news(source, 1) == ([], {})
    groups.set([], kills=1)
    assert news(source, 2) == (["exit: the kernel killed it for memory"], {})


def test_a_group_that_empties_is_one_death_until_it_fills_again(groups, puppet):
    groups.set([puppet().pid])
    source = watch()
    groups.set([], kills=1)
    assert news(source, 0) == (["exit: the kernel killed it for memory"], {})
    shutil.rmtree(groups.hierarchy / UNIT)
    assert read(source, 1) == ({}, [])
    groups.set([puppet().pid])
    assert news(source, 2) == (["start: its cgroup has processes again"], {})


@pytest.mark.parametrize("is_made_anew", [False, True])
def test_a_restart_between_two_samples_is_a_death(groups, puppet, is_made_anew):
    groups.set([(bot := puppet()).pid], cpu_s=50)
    source = watch()
    read(source, 0)
    if is_made_anew:
        (groups.hierarchy / UNIT).rename(groups.hierarchy / "old")
    else:
        kill(bot)
    groups.set([bot.pid if is_made_anew else puppet().pid], cpu_s=90)
    gauges, events = read(source, 1)
    assert (events, "cpu" in gauges) == (["exit", "start"], False)


@pytest.mark.parametrize("given", [UNIT, f"/{UNIT}/", "bot.service", "bot", "{hierarchy}/" + UNIT])
def test_a_group_is_found_by_its_path_or_its_name(groups, puppet, given):
    groups.set([puppet().pid])
    source = watch(given.format(hierarchy=groups.hierarchy))
    assert str(source.description) == f"the cgroup /{UNIT}"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("nothing", "there is no cgroup nothing"),
        pytest.param("x" * 300, "there is no cgroup", id="long"),
        ("../elsewhere", "not a path under"),
        ("idle", "holds no process"),
        ("/", "the cgroup / holds the tester itself"),
        ("twin", "several cgroups have that name: /a/twin, /b/twin"),
    ],
)
def test_what_cannot_be_watched_is_refused(groups, given, cause):
    groups.set([os.getpid()], "user.slice")
    for path in ("idle", "a/twin", "b/twin"):
        groups.set([], path)
    with pytest.raises(InputError, match=cause):
        watch(given)


def test_a_process_has_the_limit_and_the_kills_of_its_own_group(groups, monkeypatch):
    groups.set([], kills=3, limit_mb=256)
    listed = f"4:memory:/{UNIT}/unseen\n0::/\n" if groups.version == 1 else f"0::/{UNIT}/unseen\n"
    real_read = cgroup._read
    monkeypatch.setattr(
        cgroup, "_read", lambda path: listed if path == Path("/proc/7/cgroup") else real_read(path)
    )
    assert (cgroup.memory_limit(7), cgroup.oom_kills_around(7)()) == (256 * MB, 3)
