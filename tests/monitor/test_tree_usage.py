"""Each test has a real process take a known amount, and checks that the gauge moves by that."""

import psutil
import pytest

from tests.monitor.conftest import read

MB = 2**20


@pytest.fixture
def bot(puppet):
    process = puppet()
    process.do("import mmap, tempfile; block = b'x' * (1 << 20)")
    process.do("fill = lambda fd, mb: [os.write(fd, block) for _ in range(mb)] and fd")
    process.do("touch = lambda pages: sum(pages[::4096])")
    return process


@pytest.fixture
def rise(bot, sampler):
    """Runs some lines in the bot, and gives how far they moved each gauge."""
    watching = sampler({"pid": bot.pid})
    before, _ = read(watching, 0)

    def after(*lines):
        for line in lines:
            bot.do(line)
        gauges, _ = read(watching, 20)
        return {name: gauges[name] - before[name] for name in before}

    return after


def megabytes(count):
    return pytest.approx(count * MB, abs=3 * MB)


def test_pages_of_an_ordinary_file_are_resident_but_are_not_memory(rise, disk_folder):
    rises = rise(
        f"fd = fill(os.open('{disk_folder}/model', os.O_RDWR | os.O_CREAT), 20)",
        "pages = mmap.mmap(fd, 0); touch(pages)",
    )
    assert (rises["rss"], rises["memory"], rises["disk_held"]) == (megabytes(20), megabytes(0), 0)


@pytest.mark.parametrize("mappings", [0, 1, 3])
@pytest.mark.parametrize(
    "opened", ["os.memfd_create('cache')", "os.open('/dev/shm', os.O_RDWR | os.O_TMPFILE)"]
)
def test_a_file_in_memory_counts_once_whether_or_not_it_is_mapped(rise, opened, mappings):
    rises = rise(
        f"fd = fill({opened}, 20); os.dup(fd); os.ftruncate(fd, 1 << 30)",
        f"maps = [mmap.mmap(fd, 10 << 20) for _ in range({mappings})]; list(map(touch, maps))",
    )
    assert (rises["memory"], rises["disk_held"]) == (megabytes(20), 0)


def test_what_forked_workers_share_counts_once(rise):
    rises = rise(
        "private = block * 30; fill(os.memfd_create('cache'), 10)",
        "shared = mmap.mmap(-1, 20 << 20); touch(shared); r, w = os.pipe()",
        "work = lambda: (touch(shared), block * 8, os.write(w, b'.'), time.sleep(60))",
        "[(fork(work), os.read(r, 1)) for _ in range(2)]",
    )
    assert rises["memory"] == pytest.approx((30 + 10 + 20 + 2 * 8) * MB, abs=4 * MB)
    assert (rises["processes"], rises["zombies"]) == (2, 0)


def test_a_deleted_file_holds_disk_once_while_it_is_open(rise, disk_folder):
    rises = rise(
        f"os.dup(fill(os.open('{disk_folder}/log', os.O_RDWR | os.O_CREAT), 8))",
        f"os.remove('{disk_folder}/log')",
    )
    assert rises["disk_held"] == pytest.approx(8 * MB, rel=0.05)
    assert rises["memory"] == megabytes(0)


def test_children_that_nobody_waits_for_are_zombies(rise):
    rises = rise("[os.waitid(os.P_PID, fork(int), os.WEXITED | os.WNOWAIT) for _ in range(3)]")
    assert (rises["processes"], rises["zombies"]) == (0, 3)


@pytest.fixture
def disk_folder(tmp_path):
    mounts = [each for each in psutil.disk_partitions(all=True) if tmp_path.is_relative_to(each[1])]
    if max(mounts, key=lambda each: len(each.mountpoint)).fstype == "tmpfs":
        pytest.skip("the temporary folder is in memory")
    return tmp_path


def test_memory_stands_between_counts_while_workers_come_and_go(bot, sampler):
    bot.do("private = block * 30; fork()")
    watching = sampler({"pid": bot.pid})
    before, _ = read(watching, 0)
    bot.do("fork()")
    after, _ = read(watching, 1e-6)  # This is too soon for another count.
    assert (after["rss"], after["memory"]) == (before["rss"], before["memory"])
    assert after["processes"] == 3
