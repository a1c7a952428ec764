"""The target's tokens, and what they cost. docs/reference/cost.md defines each figure."""

from msgspec import Struct

from loadeval.core.figures import PerSecond, Share
from loadeval.core.window import Window, ratio
from loadeval.scenario.price import Price

_PRICED_TOKENS = 1_000_000


class Tokens(Struct):
    prompt: int | None
    completion: int | None
    cached: int | None  # These are the prompt's tokens that the server took from its cache.
    cached_share: Share
    hidden: int | None  # These are reasoning that the server reported only in its total.
    estimated: int | None  # These are beyond the server's counts, for requests that had none.
    per_s: PerSecond
    per_stream_per_s: PerSecond


class Cost(Struct):
    """It is in the currency of the scenario's `price`."""

    total: float | None = None
    per_conversation: float | None = None
    per_success: float | None = None
    estimated_share: Share = None  # This much of the total rests on estimated tokens.
    uncounted_share: Share = None  # For this share of the turns, the server gave no count.
    conversations: int = 0  # These ended. The cost of those that were cut off is spread over them.
    cut_off: int = 0
    successes: float | None = None


def token_figures(window: Window, working_s: float) -> Tokens:
    counts = {kind: int(count) for kind, count in window.by("tokens", 0).items()}
    completion, writing = counts.get("completion"), window.by("writing", 0)
    cached = window.by("cached_tokens", 0).get("")
    return Tokens(
        prompt=counts.get("prompt"),
        completion=completion,
        cached=None if cached is None else int(cached),
        cached_share=None if cached is None else ratio(cached, counts.get("prompt", 0)),
        hidden=int(window.total("hidden_tokens")) or None,
        estimated=counts.get("estimated"),
        per_s=None if completion is None else ratio(completion, working_s),
        per_stream_per_s=ratio(writing.get("tokens", 0), writing.get("ns", 0) / 1e9),
    )


def cost_figures(window: Window, price: Price | None, successes: float | None) -> Cost:
    """Every token is paid for, whatever became of its turn or its conversation."""
    if not price:
        return Cost()
    # The target never saw an arrival that was dropped.
    conversations = int(window.total("ended") - window.total("turns", None, "dropped"))
    cut_off = max(int(window.total("started")) - conversations, 0)
    cost = Cost(conversations=conversations, cut_off=cut_off, successes=successes)
    prompt, cached = window.total("tokens", "prompt"), window.total("cached_tokens")
    completion = window.total("tokens", "completion") + window.total("hidden_tokens")
    estimated_completion = window.total("estimated_completion_tokens")
    estimated_prompt = max(window.total("tokens", "estimated") - estimated_completion, 0)
    if not (prompt or estimated_prompt or completion or estimated_completion):
        return cost
    cached_price = price.prompt if price.cached is None else price.cached
    counted = (prompt - cached) * price.prompt + cached * cached_price
    counted += completion * price.completion
    estimated = estimated_prompt * price.prompt + estimated_completion * price.completion
    cost.total = (counted + estimated) / _PRICED_TOKENS
    cost.per_conversation = ratio(cost.total, conversations)
    cost.per_success = ratio(cost.total, successes or 0)
    cost.estimated_share = ratio(estimated, counted + estimated) or 0.0
    uncounted = ratio(window.total("uncounted_requests"), window.total("turns"))
    cost.uncounted_share = min(uncounted or 0.0, 1.0)
    return cost
