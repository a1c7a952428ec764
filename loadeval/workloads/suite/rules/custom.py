"""The rule that a suite's `judge` names: the user's own function."""

from inspect import iscoroutinefunction

import numpy as np
from msgspec import to_builtins

from loadeval.core.case import Case
from loadeval.core.conversation import Reply
from loadeval.core.errors import InputError
from loadeval.scenario.hooks import load_hook
from loadeval.workloads.hooks import HookError
from loadeval.workloads.suite.judgement import NO_REPLY, Judgement


class CustomRule:
    def __init__(self, name: str, folder: str) -> None:
        self._name, self._function = name, load_hook(name, folder)
        if iscoroutinefunction(self._function):
            raise InputError(f"judge {name} must be a plain function, not async")

    def judge(self, case: Case, replies: list[Reply], result: Judgement) -> str:
        """Raises HookError if the function fails."""
        if replies[-1] is NO_REPLY:
            return "no answer"
        labels = to_builtins(case)
        other_columns = labels.pop("columns", {})
        try:
            right = self._function(other_columns | labels, replies[-1].as_sent())
            # A text such as "no" is true to Python, and must not pass the case.
            if not isinstance(right, bool | np.bool_):
                raise TypeError(f"it returned {type(right).__name__}, not True or False")
        except (Exception, SystemExit) as error:
            raise HookError.of(error) from error
        return "" if right else f"refused by {self._name}"
