"""Makes sure that a failure of the tester's own ends in one line and the exit status 2.

Status 1 says that the target failed: a pipeline blames the release for it, and a service manager
does not resume the run. Python and click both exit with 1 for failures of their own.
"""

import gc
import io
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

import typer

from loadeval.core.errors import InputError
from loadeval.core.log import LoggedError, log, log_file, log_unexpected
from loadeval.core.text import printable

TESTER_FAILED = 2
_MIN_SECRET_CHARS = 8  # Shorter values in the environment are switches and plain words.


def run_to_exit(command: Callable[[], object]) -> NoReturn:
    _prepare_streams()
    log.propagate = False  # A hook may have the root logger print, and that masks no secret.
    # Python would print these with their tracebacks, and carry on.
    thread_failures: list[BaseException | None] = []
    threading.excepthook = lambda failure: thread_failures.append(failure.exc_value)
    sys.unraisablehook = lambda ignored: log.warning(
        "Python ignored an exception.", exc_info=ignored.exc_value
    )
    try:
        status = _status_of(command)
        sys.stdout.flush()
        for failure in thread_failures:
            if isinstance(failure, Exception):
                raise failure
    except InputError as error:
        _fail(str(error))
    except LoggedError as error:
        _fail(_pointing_to_log(str(error)))
    except BrokenPipeError:  # Whoever read the output has gone, as `head` does, and wants no more.
        _fail(None)
    except KeyboardInterrupt:
        _fail("interrupted")
    except BaseException as error:  # A panic in an extension is not an Exception.
        log_file.mask(_possible_secrets())
        _fail(_pointing_to_log(f"the tester met an unexpected error: {log_unexpected(error)}"))
    gc.freeze()  # Python would spend up to 0.2 s on garbage that goes with the process anyway.
    sys.exit(status)


def _status_of(command: Callable[[], object]) -> int:
    """The status that the command chose. What click has turned into status 1 is raised again."""
    try:
        command()
    except SystemExit as leaving:
        reason = leaving.__context__
        if isinstance(reason, typer.Exit):
            return reason.exit_code
        if not leaving.code:
            return 0
        if isinstance(reason, typer.Abort):  # Click takes any EOFError for a closed prompt.
            reason = reason.__cause__ or InputError("aborted")
        if leaving.code == TESTER_FAILED:  # Click has explained a mistake in the arguments.
            return TESTER_FAILED
        raise reason or leaving  # noqa: B904 (the traceback should keep its own causes)
    return 0


def _pointing_to_log(problem: str) -> str:
    line, path = " ".join(problem.split()).rstrip("."), log_file.save()
    return f"{line}. The details are in {path}" if path else f"{line}. No log could be written."


def _fail(line: str | None) -> NoReturn:
    """Nothing may raise here, not even a full disk behind the streams."""
    with suppress(OSError):
        sys.stdout.flush()
    if line:
        with suppress(OSError):
            print(f"error: {printable(line)}", file=sys.stderr, flush=True)
    # Python flushes both streams again as it exits, and would change the status if that failed.
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(TESTER_FAILED)


def _prepare_streams() -> None:
    """A stream that was closed, as by `>&-`, is opened on /dev/null.

    Otherwise the next file to be opened, which might be the record, would take its number.
    """
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            null = os.open(os.devnull, os.O_RDWR)  # It gets the lowest free number.
            os.set_inheritable(null, True)
            setattr(sys, name, os.fdopen(null, "w" if number else "r", closefd=False))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A target's words must not end a soak.


def _possible_secrets() -> list[str]:
    """The failure may have come before a scenario could say which variables hold secrets.

    Paths are left alone, since a traceback is made of them.
    """
    values = os.environ.values()
    return [text for text in values if len(text) >= _MIN_SECRET_CHARS and text[0] != "/"]
