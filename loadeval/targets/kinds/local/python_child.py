"""Serves `module:function`: a line of JSON in; `=` and JSON, or `!` and an error, out.

It uses the standard library alone, since it may run on the function's own interpreter.
"""

import asyncio
import inspect
import json
import os
import sys
import traceback
from importlib import import_module
from typing import Any

RESULT, ERROR = b"=", b"!"
_STDIN, _STDOUT, _STDERR = 0, 1, 2


def _as_json_value(value: Any) -> Any:
    if hasattr(value, "tolist"):  # The arrays of numpy and torch have this.
        return value.tolist()
    raise TypeError(f"the function returned a {type(value).__name__}, which is not JSON")


def _serve(name: str) -> None:
    # The pipes move to other numbers. Then prints, even a C library's, go to stderr, and nothing
    # but this loop can read a request.
    requests, replies = os.fdopen(os.dup(_STDIN), "rb"), os.fdopen(os.dup(_STDOUT), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), _STDIN)
    os.dup2(_STDERR, _STDOUT)
    # All calls share one event loop, so that the function's clients and pools stay usable.
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    module, _, attribute = name.partition(":")
    sys.path.insert(0, os.getcwd())
    try:
        function = getattr(import_module(module), attribute)
    except Exception as error:
        sys.exit(f"cannot load {name}: {type(error).__name__}: {error}")
    for request in requests:
        try:
            result = function(json.loads(request))
            if inspect.isawaitable(result):
                result = loop.run_until_complete(result)
            result = {"text": result} if isinstance(result, str) else result
            prefix = RESULT
            line = json.dumps(result, ensure_ascii=False, allow_nan=False, default=_as_json_value)
        except Exception as error:
            traceback.print_exc()
            prefix = ERROR
            line = f"{type(error).__name__}: {error}".replace("\n", " ")
        replies.write(prefix + line.encode(errors="replace") + b"\n")
        replies.flush()


if __name__ == "__main__":
    _serve(sys.argv[2])
