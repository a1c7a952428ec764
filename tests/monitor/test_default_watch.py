"""Real processes pass each message on only when told to, so nothing here depends on timing."""

import os
import socket
import sys

import pytest

from loadeval.core.addresses import reached
from loadeval.core.clock import Clock
from loadeval.core.window import Window
from loadeval.messages.phrase import render
from tests.monitor.conftest import kill

TURN, ANSWER = 200, 300


class StillClock(Clock):
    """It moves too little for any of the survey's periods to pass."""

    now_s = 0.0

    def elapsed_s(self):
        self.now_s += 1e-9
        return self.now_s


class Node:
    def __init__(self, process, path=None):
        self.process, self.pid, self.do = process, process.pid, process.do
        self.do("calls, callers = {}, {}")
        if path:
            self.address = str(path)
            self.do(f"server = socket.create_server({self.address!r}, family=socket.AF_UNIX)")
        else:
            self.port = self.do("out = listen()")
            self.address = ("127.0.0.1", self.port)
        self._callers = set()

    def call(self, other, request=TURN, reply=ANSWER):
        link, key = f"calls[{other.pid}]", f"callers[{self.pid}]"
        if self not in other._callers:
            other._callers.add(self)
            family = "AF_UNIX" if isinstance(other.address, str) else "AF_INET"
            self.do(f"{link} = socket.socket(socket.{family}); {link}.connect({other.address!r})")
            other.do(f"{key} = server.accept()[0]")
        self.do(f"{link}.send(bytes({request}))")
        other.do(f"{key}.recv(9999); {key}.send(bytes({reply}))")
        self.do(f"{link}.recv(9999)")

    def hide(self):
        """With no listener left to find, it is as far out of sight as another host."""
        self.do("server.close()")


@pytest.fixture(autouse=True)
def no_timing(monkeypatch):
    """On a busy host, a process may take seconds to start, and a look may fall inside a call."""
    monkeypatch.setattr("loadeval.monitor.discovery.traffic.STALE_AFTER_MS", 600_000)
    monkeypatch.setattr("loadeval.monitor.discovery.survey.Survey._keep_looking", lambda _: None)


@pytest.fixture
def node(puppet, tmp_path):
    def start(name="node", path=None):
        if not (program := tmp_path / name).exists():
            program.symlink_to(os.path.realpath(sys.executable))
        return Node(puppet(python=program), path)

    return start


@pytest.fixture
def watch(sampler, node):
    """Sends one turn to `front`, and returns its default watch."""

    def start(front):
        node("user").call(front)
        return sampler(url=f"http://127.0.0.1:{front.port}/", clock=StillClock())

    return start


def sample(watching, at_s):
    """The owners that have memory, and the events."""
    watching.catch_up()
    watching.sample(window := Window(), at_s)
    owners = {owner for owner, name in window.gauges if name == "threads"} - {"tester"}
    return owners, [(event.kind, event.owner) for event in window.marks]


def settled(watching, at_s=0):
    """The pid that is sampled under each name."""
    sample(watching, at_s)
    owners, _ = sample(watching, at_s + 20)
    assert owners == set(watching.watched)
    return {name: watching.processes_of(name).roots[0].pid for name in owners}


def test_a_chain_of_relays_is_followed_whatever_they_are_called(node, watch):
    first, second, bot = node("gate"), node("hop"), node("brain")
    first.call(second)
    second.call(bot)
    watching = watch(first)
    assert sample(watching, 0) == (set(), [])
    assert settled(watching) == {"bot": bot.pid}
    assert (watching.unseen, watching.notes) == ([], [])
    assert str(watching.watched["bot"]) == (
        f"brain (pid {bot.pid}), found at 127.0.0.1:{bot.port} behind "
        f"gate (pid {first.pid}), hop (pid {second.pid})"
    )
    assert f"经 gate（进程 {first.pid}）、hop" in render(watching.watched["bot"], "zh")


def test_each_replica_is_watched_alone_and_one_may_show_late(node, watch):
    proxy, (one, two, late) = node("nginx"), [node("brain") for _ in range(3)]
    proxy.call(one)
    proxy.call(two)
    watching = watch(proxy)
    assert settled(watching) == {f"bot/brain-{each.port}": each.pid for each in (one, two)}
    proxy.call(late)
    assert settled(watching, 3600)[f"bot/brain-{late.port}"] == late.pid
    kill(two.process)
    assert sample(watching, 4000)[1] == [("exit", f"bot/brain-{two.port}")]


def test_a_death_before_the_first_sample_is_reported(node, watch):
    proxy, bot = node("nginx"), node()
    proxy.call(bot)
    watching = watch(proxy)
    sample(watching, 0)
    kill(bot.process)
    assert sample(watching, 20)[1] == [("exit", "bot")]


def test_a_unix_socket_is_followed(node, watch, tmp_path_factory):
    proxy, bot = node("nginx"), node(path=tmp_path_factory.mktemp("s") / "bot.sock")
    proxy.call(bot)
    assert settled(watch(proxy)) == {"bot": bot.pid}


def test_a_relay_that_shows_only_under_load_hands_over_its_name(node, watch):
    relay, bot = node(), node()
    watching = watch(relay)
    assert sample(watching, 0)[0] == {"bot"}
    relay.call(bot)
    assert sample(watching, 1) == (set(), [("retired", "bot")])
    assert sample(watching, 20) == ({"bot"}, [("start", "bot")])
    assert watching.processes_of("bot").roots[0].pid == bot.pid


def test_the_first_replica_takes_over_from_a_relay_that_was_sampled(node, watch):
    relay, one, two = node(), node("brain"), node("brain")
    watching = watch(relay)
    sample(watching, 0)
    relay.call(one)
    watching.catch_up()
    relay.call(two)
    assert settled(watching, 1) == {"bot": one.pid, f"bot/brain-{two.port}": two.pid}


def test_what_may_be_a_thin_bot_is_watched_beside_what_it_calls(node, watch):
    adapter, bot = node("adapter"), node()
    adapter.call(bot, TURN + 90)
    assert settled(watch(adapter)) == {"bot": bot.pid, f"bot/adapter-{adapter.port}": adapter.pid}


@pytest.mark.parametrize(
    ("program", "request_bytes", "reply_bytes", "is_local"),
    [
        ("model", 2500, 1500, False),
        ("model", 2500, 1500, True),
        ("search", TURN + 300, 1500, False),
        ("store", TURN, 5, True),
        ("redis-server", TURN, ANSWER, True),
    ],
)
def test_a_bot_that_calls_a_model_or_a_store_is_watched_alone(
    node, watch, program, request_bytes, reply_bytes, is_local
):
    bot, service = node(), node(program)
    bot.call(service, request_bytes, reply_bytes)
    if not is_local:
        service.hide()
    watching = watch(bot)
    assert sample(watching, 0)[0] == {"bot"}
    assert (settled(watching), watching.unseen) == ({"bot": bot.pid}, [])
    called = f"{program} (pid {service.pid})" if is_local else f"127.0.0.1:{service.port}"
    assert str(watching.watched["bot"]).endswith(f"is not watched: {called}")


@pytest.mark.parametrize(("program", "added"), [("tunnel", 0), ("adapter", 90), ("nginx", 2000)])
def test_a_relay_whose_far_side_is_out_of_sight_is_never_the_bot(node, watch, program, added):
    relay, bot = node(program), node()
    relay.call(bot, TURN + added)
    bot.hide()
    watching = watch(relay)
    assert settled(watching) == {}
    (why,) = watching.unseen
    assert f"{program} (pid {relay.pid}), which only passes traffic on" in str(why)
    assert f"127.0.0.1:{bot.port}" in render(why, "zh")
    assert "under `watch`" in watching.notes[0]


@pytest.mark.parametrize("added", [400, 1500])
def test_an_adapter_that_hands_back_the_replies_leads_to_the_bot_or_to_doubt(node, watch, added):
    adapter, bot = node("adapter"), node()
    adapter.call(bot, TURN + added)
    assert set(settled(watch(adapter)).values()) == {adapter.pid, bot.pid}
    bot.hide()
    watching = watch(adapter)
    assert settled(watching) == {"bot": adapter.pid}
    (why,) = watching.unseen
    assert f"adapter (pid {adapter.pid}) seems to be an adapter" in str(why)
    assert f"127.0.0.1:{bot.port}" in render(why, "zh")


@pytest.mark.parametrize(
    ("turns", "text_bytes", "doubts"), [(1, 3000, 1), (1, 20, 0), (100, 300_000, 0)]
)
def test_an_engines_calls_are_compared_with_the_turns_that_the_tester_counted(
    node, sampler, turns, text_bytes, doubts
):
    engine, bot = node(), node()
    engine.call(bot, 4000)
    bot.hide()
    watching = sampler(clock=StillClock())
    watching.adopt("engine", [engine.pid])
    window = Window()
    window.count("turns", ("dialogues", "ok"), turns)
    window.count("text_bytes", ("dialogues",), text_bytes)
    watching.note_turns(window)
    assert (set(settled(watching)), len(watching.unseen)) == ({"engine"}, doubts)


def test_one_replica_out_of_sight_is_told_beside_the_one_that_is_watched(node, watch):
    proxy, near, far = node("haproxy"), node(), node()
    proxy.call(near)
    proxy.call(far)
    far.hide()
    watching = watch(proxy)
    assert settled(watching) == {"bot": near.pid}
    assert f"127.0.0.1:{far.port} behind it cannot be watched" in str(watching.unseen[0])


def test_a_process_that_the_scenario_names_is_taken_at_its_word(node, sampler):
    relay = node("socat")
    relay.call(node())
    watching = sampler({"pid": relay.pid})
    assert (settled(watching), watching.unseen) == ({"bot": relay.pid}, [])


@pytest.mark.parametrize(
    ("request_bytes", "is_local", "owners", "doubts"),
    [(TURN, True, {"engine", "bot"}, 0), (TURN, False, set(), 1), (5000, False, {"engine"}, 0)],
)
def test_an_engine_that_only_forwards_is_followed(
    node, sampler, request_bytes, is_local, owners, doubts
):
    engine, bot = node(), node()
    engine.call(bot, request_bytes)
    if not is_local:
        bot.hide()
    watching = sampler(clock=StillClock())
    watching.adopt("engine", [engine.pid])
    assert (set(settled(watching)), len(watching.unseen)) == (owners, doubts)


@pytest.mark.skipif(not socket.has_dualstack_ipv6(), reason="needs IPv6")
def test_a_listener_on_a_mapped_address_is_found_as_a_jvms_must_be(puppet, sampler):
    bot = puppet()
    bot.do("server = socket.socket(socket.AF_INET6); server.bind(('::ffff:127.0.0.1', 0))")
    port = bot.do("server.listen(); out = server.getsockname()[1]")
    for host in ("127.0.0.1", "localhost"):
        assert f"(pid {bot.pid})" in str(sampler(url=f"http://{host}:{port}/").watched["bot"])


@pytest.mark.parametrize(
    ("host", "listening", "expected"),
    [
        ("127.0.0.1", {"::"}, {"::"}),
        ("127.0.0.1", {"::", "0.0.0.0"}, {"0.0.0.0"}),
        ("127.0.0.1", {"127.0.0.1", "0.0.0.0"}, {"127.0.0.1"}),
        ("127.0.0.1", {"::1", "127.0.0.2"}, set()),
        ("::1", {"0.0.0.0"}, set()),
        ("localhost", {"::1", "10.0.0.1"}, {"::1"}),
    ],
)
def test_the_listener_is_the_one_that_the_kernel_would_choose(host, listening, expected):
    assert reached(host, listening) == expected
