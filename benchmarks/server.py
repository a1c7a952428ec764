"""nginx with the bot of rig/bot.lua, on a core of its own."""

import json
import os
import secrets
import socket
import subprocess
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import trustme

RIG = Path(__file__).with_name("rig")
DELAY_S = 0.005  # of the path /slow
TOKEN = secrets.token_urlsafe(120)  # It is about as long as a small JWT.


class Server:
    def __init__(self, folder):
        self.ca, self.pem = folder / "ca.pem", folder / "server.pem"
        self.pid = None
        with _listener() as plain, _listener() as secure:
            self.port, self.tls_port = plain.getsockname()[1], secure.getsockname()[1]

    def url(self, scheme, path):
        return f"{scheme}://127.0.0.1:{self.tls_port if scheme == 'https' else self.port}{path}"

    def count(self, reset=False):
        """The turns answered since the last reset, and when the first of them came."""
        connection = HTTPConnection("127.0.0.1", self.port, timeout=30)
        try:
            connection.request("GET", "/count?reset=1" if reset else "/count")
            return json.load(connection.getresponse())
        finally:
            connection.close()


def _listener():
    return socket.create_server(("127.0.0.1", 0))


@contextmanager
def serving(folder):
    server, authority = Server(folder), trustme.CA()
    authority.cert_pem.write_to_path(server.ca)
    certificate = authority.issue_cert("127.0.0.1")
    certificate.private_key_and_cert_chain_pem.write_to_path(server.pem)
    config = (RIG / "nginx.conf").read_text()
    for name, value in {
        "MODULES": os.environ.get("NGINX_MODULES", "/usr/lib/nginx/modules"),
        "RIG": RIG,
        "PORT": server.port,
        "TLS_PORT": server.tls_port,
        "DELAY_S": DELAY_S,
        "TOKEN": TOKEN,
    }.items():
        config = config.replace(f"@{name}@", str(value))
    (folder / "nginx.conf").write_text(config)
    with subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf"]) as process:
        try:
            server.pid = process.pid
            while not _answers(server):
                if process.poll() is not None:
                    raise SystemExit("nginx did not start; benchmarks/README.md lists its modules")
                time.sleep(0.02)
            yield server
        finally:
            process.kill()


def _answers(server):
    try:
        return server.count()
    except ConnectionError:
        return None
