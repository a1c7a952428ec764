"""Only a command's verdict gives status 1, and no failure shows a traceback."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.cli import loadeval
from tests.support.virtual import Simulation

SECRET = "made-up-0123456789"
PROGRAM = """
import os, sys, threading, typer
from loadeval.cli import app, main

def on_a_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()

@app.command()
def trouble():
    {body}

main()
"""


def run_command(folder, body, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    env = os.environ | {"TMPDIR": str(folder), "ANY_NAME": SECRET}
    command = [sys.executable, "-c", PROGRAM.format(body=body), "trouble"]
    return subprocess.run(command, env=env, text=True, timeout=60, **options)


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        ("raise ValueError('bad\\n' + os.environ['ANY_NAME'])", "ValueError: bad ***"),
        ("raise EOFError('it ends early')", "EOFError: it ends early"),
        ("sys.exit(1)", "SystemExit: 1"),
        ("on_a_thread(lambda: 1 / 0)", "ZeroDivisionError: division by zero"),
    ],
)
def test_an_exception_is_one_line_that_names_a_log(tmp_path, body, shown):
    result = run_command(tmp_path, body)
    [log] = tmp_path.glob("loadeval-*.log")
    line = f"error: the tester met an unexpected error: {shown}. The details are in {log}"
    assert (result.returncode, result.stderr.splitlines()[-1]) == (2, line)
    assert "Traceback" in log.read_text() and "Traceback" not in result.stderr
    assert SECRET not in log.read_text()


@pytest.mark.parametrize(
    ("body", "status"), [("raise typer.Exit(1)", 1), ("raise typer.Abort", 2), ("pass", 0)]
)
def test_only_a_verdict_gives_status_1(tmp_path, body, status):
    assert run_command(tmp_path, body).returncode == status
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("flush", [True, False])
def test_a_broken_pipe_is_silent(tmp_path, flush):
    reading, writing = os.pipe()
    os.close(reading)
    result = run_command(tmp_path, f"print('words', flush={flush})", stdout=writing)
    os.close(writing)
    assert (result.returncode, result.stderr) == (2, "")


def test_streams_that_cannot_be_written_do_not_change_the_status(tmp_path):
    with open("/dev/full", "w") as full:
        result = run_command(tmp_path, "print('words'); 1 / 0", stdout=full, stderr=full)
    assert result.returncode == 2


@pytest.mark.parametrize("command", ["report", "resume"])
def test_a_damaged_record_is_no_verdict(tmp_path, command):
    simulation = Simulation(tmp_path)
    simulation.at(2, simulation.interrupt)
    record = simulation.soak("10s").folder / "record.sqlite"
    with closing(sqlite3.connect(record)) as db, db:
        db.execute("UPDATE state SET value = substr(value, 1, 20)")
    result = loadeval(tmp_path, command, "out")
    assert (result.status, len(result.output.splitlines())) == (2, 1)
    assert "out/" in result.output  # It names the record, or the log beside it.
