import time

import psutil


def _alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until_gone(processes, timeout=10):
    """A zombie counts as gone: in a container, nothing may reap it."""
    deadline = time.monotonic() + timeout
    while any(map(_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.02)
    return not any(map(_alive, processes))
