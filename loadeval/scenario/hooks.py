"""Finds the `module:function` that a scenario names."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

from loadeval.core.errors import InputError


def load_hook(name: str, folder: str) -> Callable[..., Any]:
    """Modules beside the scenario come first, then installed ones."""
    if folder not in sys.path:
        sys.path.insert(0, folder)
    module, _, function = name.partition(":")
    try:
        hook: Callable[..., Any] = getattr(import_module(module), function)
    except Exception as error:
        raise InputError(f"cannot load {name}: {type(error).__name__}: {error}") from None
    return hook
