"""The command: watch."""

from typing import Annotated

import typer
from typer import Option

app = typer.Typer()


@app.command()
def watch(
    pid: Annotated[int | None, Option(min=1, max=2**31 - 1, help="Watch this process.")] = None,
    port: Annotated[
        int | None, Option(min=1, max=65535, help="Watch the process that listens on this port.")
    ] = None,
    match: Annotated[
        str | None, Option(help="Watch the process whose command line holds this.")
    ] = None,
    cgroup: Annotated[
        str | None, Option(help="Watch this control group: its path, or a systemd unit's name.")
    ] = None,
    metrics_port: Annotated[int, Option(min=0, max=65535, help="Serve on this port.")] = 9470,
    metrics_host: Annotated[
        str, Option(help="Serve on this address; 0.0.0.0 for all.")
    ] = "127.0.0.1",
) -> None:
    """On the target's host: serve its resource gauges for the tester to scrape."""
    import logging
    import signal
    from contextlib import closing, suppress

    from loadeval.core.addresses import Address
    from loadeval.core.errors import InputError
    from loadeval.core.log import log
    from loadeval.monitor.sampler import DEFAULT_NAME, Watcher
    from loadeval.monitor.serve import serving
    from loadeval.scenario.watch import Watch

    if cgroup is not None and (not cgroup or (pid, port, match) != (None, None, None)):
        raise InputError("give --cgroup a path or a name, and none of --pid, --port and --match")
    given = sum(bool(way) for way in (pid, port, match, cgroup))
    if given > 1 or match == "":
        raise InputError("give one of --pid, --port and --match")
    watches = (
        [Watch(name=DEFAULT_NAME, pid=pid, port=port, match=match, cgroup=cgroup)] if given else []
    )
    log.addHandler(logging.StreamHandler())  # There is no run's folder to keep a log in.
    # Being stopped, by Ctrl-C or by a service manager, is this command's usual end.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        closing(Watcher(watches)) as watcher,
        serving(watcher, metrics_host, metrics_port) as bound_port,
    ):
        what = watcher.watched.get(
            DEFAULT_NAME, "this host only; add --pid, --port, --match or --cgroup"
        )
        address = Address(metrics_host, bound_port)
        print(f"Watching {what}.\nServing http://{address}/metrics", flush=True)
        while True:
            signal.pause()
