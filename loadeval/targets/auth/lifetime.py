"""Reads how long a login lasts, from what the server handed out."""

import base64
import json
from collections.abc import Mapping
from typing import Any

from loadeval.core.clock import Clock
from loadeval.targets.auth.steps import EXPIRES_IN


def stated_lifetime_s(
    captured: Mapping[str, Any], in_scenario_s: float | None, clock: Clock
) -> float | None:
    """The shortest of a captured `expires_in`, the scenario's `lifetime` and any JWT's own."""
    lifetimes = [_positive_seconds(captured.get(EXPIRES_IN)), in_scenario_s]
    lifetimes += [_jwt_lifetime_s(value, clock) for value in captured.values()]
    return min(filter(None, lifetimes), default=None)


def _positive_seconds(value: Any) -> float | None:
    try:
        seconds = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return seconds if seconds > 0 else None


def _jwt_lifetime_s(value: Any, clock: Clock) -> float | None:
    """The server's clock may differ from ours, so the token's own two times are used as well."""
    try:
        payload = value.split(".")[1] + "=="  # A JWT leaves out base64's padding.
        claims = json.loads(base64.urlsafe_b64decode(payload))
        lifetimes = (claims["exp"] - claims.get("iat", 0), claims["exp"] - clock.wall_s())
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError):
        return None  # Most captured values are not JWTs.
    return min(filter(None, map(_positive_seconds, lifetimes)), default=None)
