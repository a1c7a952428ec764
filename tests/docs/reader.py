"""Follows a page from top to bottom in one shell, as its reader would.

A block with a title is saved as that file. Each line of an `sh` block is run, and must exit with
0 unless it ends in a comment such as `# exits 1`. Each line of a `text` block must be in the
output of the commands before it, with `...` standing for anything.
"""

import os
import re
import shlex
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from tests.docs.pages import ROOT, blocks_of
from tests.support.cli import COMMAND

_LENGTH = re.compile(r"--days \d+|--duration \w+")
_INCONCLUSIVE = 3
_WAIT_FOR_PORT = "until (: </dev/tcp/127.0.0.1/{}); do sleep 0.1; done 2>/dev/null"
_END = re.compile(r"^@@ (\d+)\n", re.MULTILINE)


def follow(page, folder, changes, shorten_to=None):
    """`changes` replace texts in every block, so that the page's addresses are the test's own."""
    script, steps = [], []  # A step is a command with the lines that are expected by its end.
    for block in blocks_of(ROOT / "docs" / page):
        text = block.text
        for old, new in changes.items():
            text = text.replace(old, new)
        if block.title:
            script.append(f"printf %s {shlex.quote(text)} > {block.title}")
        elif block.language == "text":
            steps[-1][1].extend(text.splitlines())
        elif block.language == "sh":
            for line in text.splitlines():
                command = _LENGTH.sub(f"--duration {shorten_to}", line) if shorten_to else line
                script += [command, 'printf "\\n@@ %s\\n" $?']
                steps.append((command, []))
                if port := re.search(r"demo --port (\d+).*&$", command):
                    script.append(_WAIT_FOR_PORT.format(port[1]))
    pieces = _END.split(_run("\n".join(script), folder))
    for (command, lines), output, status in zip(steps, pieces[:-1:2], pieces[1::2], strict=True):
        _check(command, lines, output, int(status), bool(shorten_to))


def _run(script, folder):
    path = f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"
    with (folder / "output.txt").open("w+") as output:
        shell = subprocess.Popen(
            ["bash", "-c", script],
            cwd=folder,
            env=os.environ | {"PATH": path, "GITHUB_STEP_SUMMARY": "step-summary.md"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            shell.wait()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
        output.seek(0)
        return output.read()


def _check(command, lines, output, status, is_shortened):
    assert "Traceback" not in output, output
    named = re.search(r"# exits (\d)", command)
    allowed = {int(named[1]) if named else 0}
    # A busy host, or a few seconds in place of a week, may leave a pass in doubt.
    is_busy = "tester was the limit" in output or "tester's timers" in output
    if not named and (is_busy or (is_shortened and re.search("--duration|compare", command))):
        allowed.add(_INCONCLUSIVE)
    assert status in allowed, f"{command}\n{output}"
    for line in () if is_busy else lines:
        pattern = ".*".join(map(re.escape, line.strip().split("...")))
        assert re.search(pattern, output), f"{command}\nlacks: {line}\n{output}"
