"""The limit on open files, which must leave room for every user's connections."""

import resource
from contextlib import suppress

from loadeval.core.errors import InputError
from loadeval.scenario.root import Scenario

_SPARE = 64


def raise_file_limit(scenario: Scenario, workers: int) -> None:
    users = -(-scenario.load.users // workers)
    hosts = {
        suite.url.split("/")[2] for suite in scenario.suites if suite.url and "://" in suite.url
    }
    hosts.add((scenario.target.address or "//").split("/")[2])
    each = len(hosts) + bool(scenario.accounts or scenario.session)
    each *= scenario.target.traits.connections_per_user
    needed = _SPARE + (0 if scenario.target.traits.started_by_worker else users * each)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = max(soft, 2 * needed) if hard == resource.RLIM_INFINITY else hard
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))
        soft = most
    if 0 <= soft < needed:
        raise InputError(
            f"{users:,} users in one worker need {needed:,} open files, but the limit is {soft:,}. "
            "Raise it (ulimit -n), or use more workers or fewer users"
        )
