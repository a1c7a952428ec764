"""The rule that a suite's `judge` names: the user's own function."""

import numpy as np
from msgspec import to_builtins

from loadeval.core.case import Case
from loadeval.core.conversation import Reply
from loadeval.messages.phrase import Text, phrase
from loadeval.scenario.hooks import load_hook
from loadeval.workloads.hooks import HookCaller, HookError


class CustomRule:
    def __init__(self, name: str, folder: str, caller: HookCaller) -> None:
        self._name, self._function, self._caller = name, load_hook(name, folder), caller

    async def fault(self, case: Case, replies: list[Reply]) -> Text:
        """Why the case is wrong, or "" if it is not. Raises HookError if the function fails."""
        labels = to_builtins(case)
        other_columns = labels.pop("columns", {})
        reply = replies[-1].as_sent()
        right = await self._caller.call(self._function, other_columns | labels, reply)
        # A text such as "no" is true to Python, and must not pass the case.
        if not isinstance(right, bool | np.bool_):
            raise HookError(f"TypeError: it returned {type(right).__name__}, not True or False")
        return "" if right else phrase("case_fault.refused", hook=self._name)
