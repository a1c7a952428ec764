"""Counts a request's tokens: as the server says, or else by an estimate."""

from math import ceil

from msgspec import Struct

from loadeval.core.window import Window

# A token is about four bytes of English, or at least three of Chinese. The estimate takes the
# lower figure, so that a cap on tokens stops a run early rather than late.
_BYTES_PER_TOKEN = 3


class TokenDetails(Struct, gc=False):
    cached_tokens: int | None = None
    reasoning_tokens: int | None = None


class Usage(Struct, gc=False):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: TokenDetails | None = None
    completion_tokens_details: TokenDetails | None = None
    prompt_cache_hit_tokens: int | None = None  # This is DeepSeek's name for cached tokens.
    cached_tokens: int | None = None  # This is Moonshot's.

    @property
    def written_tokens(self) -> int:
        """Some servers report hidden reasoning only in the total."""
        in_total = (self.total_tokens or 0) - (self.prompt_tokens or 0)
        return max(self.completion_tokens or 0, in_total)

    def count(self, window: Window) -> None:
        for side, tokens in ("prompt", self.prompt_tokens), ("completion", self.completion_tokens):
            if tokens is not None and tokens >= 0:
                window.count("tokens", (side,), tokens)
        # Reasoning that is reported only in the total is billed as completion.
        hidden = self.written_tokens - (self.completion_tokens or 0)
        if hidden and self.prompt_tokens and self.completion_tokens:
            window.count("hidden_tokens", (), hidden)
        in_details = (self.prompt_tokens_details or TokenDetails()).cached_tokens
        for cached in in_details, self.prompt_cache_hit_tokens, self.cached_tokens:
            if cached is not None:
                # They are a part of the prompt's tokens, so they have a counter of their own.
                window.count("cached_tokens", (), max(min(cached, self.prompt_tokens or 0), 0))
                break

    def count_estimate(self, window: Window, sent_bytes: int, written_bytes: int) -> None:
        """Estimates each side that the server did not count. Some gateways send 0 for that."""
        sides = (self.prompt_tokens, sent_bytes), (self.completion_tokens, written_bytes)
        if uncounted := sum(size for tokens, size in sides if (tokens or 0) <= 0):
            window.count("tokens", ("estimated",), ceil(uncounted / _BYTES_PER_TOKEN))
            window.count("uncounted_requests")
            if (self.completion_tokens or 0) <= 0:  # The two sides have different prices.
                written_tokens = ceil(written_bytes / _BYTES_PER_TOKEN)
                window.count("estimated_completion_tokens", (), written_tokens)

    def count_writing(self, window: Window, writing_ns: int, streamed_reasoning: bool) -> None:
        tokens = self.completion_tokens or 0
        if self.completion_tokens_details and not streamed_reasoning:
            # Reasoning that is not streamed was written before the first chunk.
            tokens -= self.completion_tokens_details.reasoning_tokens or 0
        if tokens > 1 and writing_ns > 0:
            # The span begins at the first token, so that one was not written within it.
            window.count("writing", ("tokens",), tokens - 1)
            window.count("writing", ("ns",), writing_ns)
