"""A watch is saved as a run would save it, and then taken up by a new sampler."""

import msgspec
import pytest
from msgspec.structs import replace

from loadeval.core.identity import Identity, ReportedIdentity
from loadeval.monitor.restarts import Identities
from loadeval.monitor.source import Sample, identify
from tests.monitor.conftest import kill

RESUMED_AT_S = 500


def events_of(identities, watching, at_s):
    sample = Sample()
    watching.sample(sample, at_s)
    identities.update(sample, RESUMED_AT_S)
    return sample.marks


def stored(saved, **changes):
    saved = msgspec.msgpack.decode(msgspec.msgpack.encode(saved), type=dict[str, Identity])
    return {owner: replace(identity, **changes) for owner, identity in saved.items()}


@pytest.fixture
def interrupted(puppet, sampler):
    """A bot, and a function that resumes its run. The bot is made to seem nobody's child."""
    bot, saved = puppet(), {}
    watching, identities = sampler({"pid": bot.pid}), Identities(saved)
    assert not events_of(identities, watching, 0)

    def resume(now, sample_first=False, **changes):
        if sample_first:
            events_of(identities, watching, 1)
        again = Identities(stored(saved, **{"is_testers_child": False} | changes))
        watching_again = sampler({"pid": now.pid})
        events = events_of(again, watching_again, RESUMED_AT_S + 0.5)
        assert not events_of(again, watching_again, RESUMED_AT_S + 1.5)
        assert all(RESUMED_AT_S - 1 < event.at_s < RESUMED_AT_S for event in events)
        return [f"{event.kind}: {event.detail}" for event in events]

    return bot, resume


def test_a_bot_that_lived_on_is_no_death_even_if_another_process_is_now_watched(
    interrupted, puppet
):
    bot, resume = interrupted
    assert resume(bot) == resume(puppet()) == []


def test_a_bot_that_was_restarted_died_in_the_gap(interrupted, puppet):
    bot, resume = interrupted
    kill(bot)
    assert resume(puppet()) == [
        f"exit: it restarted while the run was interrupted, and pid {bot.pid} is gone"
    ]


def test_the_same_pid_with_another_start_is_another_process(interrupted):
    bot, resume = interrupted
    (event,) = resume(bot, starts={bot.pid: 1.0})
    assert event.startswith("exit")


def test_a_reboot_is_named_even_if_the_bot_came_back_with_the_same_pid_and_start(interrupted):
    bot, resume = interrupted
    (event,) = resume(bot, boot_id="an earlier boot")
    assert event.startswith("exit: its host rebooted")


def test_a_death_that_was_already_seen_is_not_counted_again(interrupted, puppet):
    bot, resume = interrupted
    kill(bot)
    assert resume(puppet("another"), sample_first=True) == []


def test_what_the_tester_started_begins_a_new_life_but_did_not_die(puppet, sampler):
    saved = {}
    events_of(Identities(saved), sampler(target_pid=puppet().pid), 0)
    events = events_of(Identities(stored(saved)), sampler(target_pid=puppet().pid), RESUMED_AT_S)
    assert [event.kind for event in events] == ["retired"]


@pytest.mark.parametrize(
    ("values", "kinds"), [({"start": 101}, []), ({"start": 102}, ["exit"]), ({"pid": 7}, [])]
)
def test_a_reported_identity_is_compared_once_its_source_answers(values, kinds):
    identities = Identities(stored({"bot": ReportedIdentity({"start": 100}, {"start": 1})}))
    silent, first, second = Sample(), Sample(), Sample()
    for sample in (first, second):
        identify(sample, "bot", ReportedIdentity(values, {"start": 1}))
    for sample in (silent, first, second):
        identities.update(sample, RESUMED_AT_S)
    assert (silent.marks, [event.kind for event in first.marks], second.marks) == ([], kinds, [])
