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


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # numpy and torch
        return value.tolist()
    raise TypeError(f"the function returned a {type(value).__name__}, which is not JSON")


def _serve(name: str) -> None:
    # Prints, a C library's too, go to stderr; nothing but this loop can read a request.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    loop = asyncio.new_event_loop()  # one for every call, so that clients and pools survive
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
            line = "=" + json.dumps(result, ensure_ascii=False, allow_nan=False, default=_plain)
        except Exception as error:
            traceback.print_exc()
            line = f"!{type(error).__name__}: {error}".replace("\n", " ")
        replies.write(line.encode(errors="replace") + b"\n")
        replies.flush()


if __name__ == "__main__":
    _serve(sys.argv[2])
