"""The keys of a language model that the tester itself asks.

docs/reference/judge.md explains each.
"""

from typing import Annotated, Any, Self

from msgspec import Meta, field

from loadeval.scenario.base import Credential, Name, Seconds, Section
from loadeval.scenario.target import check_url


class Model(Section, kw_only=True):
    """A model behind an OpenAI-compatible API."""

    url: str
    model: Name
    api_key: Credential | None = None
    headers: dict[str, str] = {}
    proxy: str | None = None
    timeout: Seconds = field(default_factory=lambda: Seconds(60))
    # These keys are added to each request. One whose value is null is left out.
    request: dict[str, Any] = {}

    def __post_init__(self) -> None:
        check_url(self.url, "http", "https")
        if self.proxy:
            check_url(self.proxy, "http", "https")
        if self.timeout <= 0:
            raise ValueError("timeout must be above 0")
        if {"messages", "stream"} & set(self.request):
            raise ValueError("request cannot set `messages` or `stream`")


class ModelUser(Model, kw_only=True):
    """A model that plays the user."""

    persona: str = ""


class SampleShare(float):
    """A share above 0, written as `10%` or as `0.1`."""

    @classmethod
    def parse(cls, written: object) -> Self:
        text = str(written).strip()
        try:
            share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        except ValueError:
            share = 0
        if not 0 < share <= 1:
            raise ValueError(
                f"'{written}' is not a share above 0 and up to 100%; write it like 10%"
            )
        return cls(share)


class ModelJudge(Model, kw_only=True):
    """A model that judges what the target said."""

    # This is added to the judge's instructions.
    rubric: str = ""
    # The most of the conversations that are judged under load. Fewer are if the judge is slow.
    sample: SampleShare = field(default_factory=lambda: SampleShare(1))
    # How many questions each worker may have open with the judge at once.
    concurrency: Annotated[int, Meta(ge=1, le=1000)] = 8
