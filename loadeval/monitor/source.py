"""What the sampler asks of anything that it reads.

To add a source, write a class that fits `WatchedSource` in a new module, give it a key in
`scenario/watch.py`, and open it in `watches.py`. A source that waits on the network or on another
program reads on a `Poller`'s thread; one that gets a page of numbers extends `PageSource`.
So that a resumed run notices a restart in its gap, `sample` calls `identify`.
"""

from collections.abc import Mapping
from typing import Protocol

from loadeval.core.identity import Identity
from loadeval.core.window import Window
from loadeval.messages.phrase import Text


class Sample(Window):
    """One sample of a run's sources. Its identities are not merged into any other window."""

    identities: dict[str, Identity] = {}  # These are by owner.


def identify(window: Window, owner: str, identity: Identity) -> None:
    """Says what is now running as `owner`. A source must not call it while that is down."""
    if isinstance(window, Sample):
        window.identities[owner] = identity


class Source(Protocol):
    def sample(self, window: Window, at_s: float) -> None:
        """Add gauges and process events to `window`, at the run time `at_s`.

        It must return within milliseconds. A gauge that is not known is left out, never zero.
        If it raises, the error is logged, and it is asked again at the next sample.
        """

    def close(self) -> None:
        """End its threads and let go of what it holds. It may be called twice."""


class WatchedSource(Source, Protocol):
    """The source of one entry of a scenario's `watch`.

    Its constructor raises InputError if there is nothing to read, so that the run does not start.
    """

    @property
    def description(self) -> Text:
        """What is watched and how it was found. It goes into reports, so it holds no secret."""


def observe_all(window: Window, owner: str, gauges: Mapping[str, float]) -> None:
    for resource, value in gauges.items():
        window.observe(owner, resource, value)
