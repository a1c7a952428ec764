"""The `price` keys: what the target's tokens cost."""

from typing import Annotated

from msgspec import Meta

from loadeval.scenario.base import Section

# The upper bound is far above any currency's prices, and keeps infinity out.
PerMillion = Annotated[float, Meta(ge=0, le=1e12)]


class Price(Section, kw_only=True):
    """Each is for a million tokens, in any one currency."""

    prompt: PerMillion
    completion: PerMillion
    # With none, the tokens that the server took from its cache cost as much as the prompt's others.
    cached: PerMillion | None = None
