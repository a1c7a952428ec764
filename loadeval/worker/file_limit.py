"""The limit on open files, which must leave room for every user's connections."""

import resource
from contextlib import suppress
from math import ceil

from loadeval.core.errors import InputError
from loadeval.scenario.root import Scenario
from loadeval.scenario.target import HttpTarget

# A worker also holds pipes, the event loop's own descriptors and the files that Python opens.
_SPARE_FILES = 64
# Where there is no hard limit a number must still be named, so it is this many times the need.
_HEADROOM = 2


def raise_file_limit(scenario: Scenario, workers: int) -> None:
    """Raises this process's limit as far as it may go, and refuses a load that would not fit."""
    users = ceil(scenario.load.peak_users / workers)
    needed = _SPARE_FILES + users * _connections_per_user(scenario)
    limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = max(limit, _HEADROOM * needed) if hard_limit == resource.RLIM_INFINITY else hard_limit
    # The system may refuse. The limit then stays as it was, which matters only if it is too low.
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard_limit))
        limit = wanted
    if limit != resource.RLIM_INFINITY and limit < needed:
        raise InputError(
            f"{users:,} users in one worker need {needed:,} open files, "
            f"but the limit is {limit:,}. Raise it (ulimit -n), or use more workers or fewer users"
        )


def _connections_per_user(scenario: Scenario) -> int:
    traits = scenario.target.traits
    if traits.started_by_worker:
        return 0
    hosts = {_host(suite.url) for suite in scenario.suites if suite.url and "://" in suite.url}
    hosts.add(_host(scenario.target.address) if scenario.target.address else "")
    # Logins and session requests go over a connection of their own.
    for_sessions = 1 if scenario.accounts or scenario.session else 0
    # So do replies that come by a callback, by polling or on a second stream.
    for_replies = 1 if isinstance(scenario.target, HttpTarget) and scenario.target.receive else 0
    return (len(hosts) + for_sessions + for_replies) * traits.connections_per_user


def _host(url: str) -> str:
    """A URL may hold placeholders, so it is split by hand and not parsed."""
    return url.split("/")[2]
