"""Whether the tester kept up. Its own limits are never the target's fault."""

from enum import StrEnum

from msgspec import Struct

from loadeval.core.figures import Milliseconds, Share, Times, times_of
from loadeval.core.manifest import Manifest
from loadeval.core.window import Window, ratio
from loadeval.scenario.root import Scenario
from loadeval.scenario.timeline import Timeline

# The workers were the limit if they were saturated for more than this share of their time.
MAX_SATURATED_SHARE = 0.1
# Arrivals queue long before every user is busy, so a rate may need only this share of them.
MAX_USERS_NEEDED_SHARE = 0.9
# The workers' lag, or an arrival's wait for a user, matters from this share of the latency up.
NOTICEABLE_SHARE = 0.1
# Below these, each is the ordinary jitter of a shared host, whatever the latency.
MAX_LAG_MS = 50.0
MAX_WAIT_MS = 5.0
# A target has slowed under load once its quick turns take this many times as long as they do
# unloaded, and this much more.
SLOWED_FACTOR, SLOWED_MS = 2, 2


class TesterLimit(StrEnum):
    CPU = "cpu"
    USERS = "users"
    LAG = "lag"


class TesterFigures(Struct):
    cpu_ratio: Share
    lag_p99_ms: Milliseconds
    saturated: bool
    limit: TesterLimit | None  # This says how the tester distorted the run, if it did.
    users_needed: float | None

    @property
    def distorts_load(self) -> bool:
        """Lag only adds a little to each time. The other limits keep users waiting."""
        return self.limit in (TesterLimit.CPU, TesterLimit.USERS)


def tester_figures(
    window: Window, scenario: Scenario, manifest: Manifest, latency: Times
) -> TesterFigures:
    spent = window.by("worker_ns", 0)
    lag_ms = times_of(window.histogram("lag")).p99_ms
    needed = _users_needed(window, scenario, manifest, latency)
    limit = None
    if spent.get("saturated", 0) > MAX_SATURATED_SHARE * spent.get("wall", 0):
        limit = TesterLimit.CPU
    elif needed and needed > MAX_USERS_NEEDED_SHARE * scenario.load.users:
        limit = TesterLimit.USERS
    elif lag_ms and lag_ms > max(MAX_LAG_MS, NOTICEABLE_SHARE * (latency.p99_ms or 0)):
        limit = TesterLimit.LAG
    cpu_ratio = ratio(spent.get("cpu", 0), spent.get("wall", 0))
    return TesterFigures(cpu_ratio, lag_ms, limit is not None, limit, needed)


def _users_needed(
    window: Window, scenario: Scenario, manifest: Manifest, latency: Times
) -> float | None:
    """Where arrivals waited for users: how many the rate needs while the target keeps its pace.

    Waits that the target caused by slowing down or freezing count against it, not the tester.
    """
    load, ok = scenario.load, window.total("turns", None, "ok")
    started = window.total("started")
    if not (load.rate and ok and started):
        return None
    waited_ms = window.total("waited_ns") / 1e6
    service_ms = (window.total("answer_ns") / 1e6 - waited_ms) / ok
    if waited_ms / started < max(MAX_WAIT_MS, NOTICEABLE_SHARE * service_ms):
        return None
    unloaded_ms = max(latency.min_ms or 0, manifest.trial.get("median_ms", 0))
    # Under overload even the quick turns are slow. A target whose turns only vary keeps some quick.
    service = window.histogram("service")
    quick_ms = service.percentiles_ms(25)[0] if service.count else 0
    rate = load.rate
    if load.profile:
        # The users must suffice for the peak, and a target that slows only there raises the mean.
        rate *= Timeline(scenario).peak_level(window.start_s, window.end_s)
        service_ms = min(service_ms, service.percentiles_ms(50)[0]) if service.count else service_ms
    own_pace_ms = unloaded_ms if quick_ms > SLOWED_FACTOR * unloaded_ms + SLOWED_MS else service_ms
    turns_each = (window.total("turns") - window.total("turns", None, "dropped")) / started
    in_hooks_s = (window.total("hook_s") + window.total("queued_s")) / ok
    return float(rate * turns_each * (load.think.mean + in_hooks_s + own_pace_ms / 1000))
