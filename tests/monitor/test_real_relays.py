"""The default watch in front of real nginx, HAProxy and socat, and across network namespaces."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from http.client import HTTPConnection
from itertools import count

import pytest

from loadeval.core.window import Window
from tests.monitor.conftest import until
from tests.support.cli import loadeval, write_scenario

pytestmark = pytest.mark.slow

BOT = """
import http.server, socket, sys, time
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(0.02)
        self.wfile.write(b"HTTP/1.0 200 OK\\r\\nContent-Length: 200\\r\\n\\r\\n" + bytes(200))
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(0.5)
        self.wfile.write(b'HTTP/1.0 200 OK\\r\\n\\r\\n{"text": "bye", "done": true}')
http.server.ThreadingHTTPServer((sys.argv[1], int(sys.argv[2])), Handler).serve_forever()
"""
NGINX = """
daemon off; pid nginx.pid; events {{}}
http {{
    access_log off; client_body_temp_path t; proxy_temp_path t;
    fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    upstream bots {{ server 127.0.0.1:{1}; server 127.0.0.1:{2}; }}
    server {{ listen 127.0.0.1:{0}; location / {{ proxy_pass http://bots; }} }}
}}
"""
HAPROXY = """
listen bots
    mode http
    balance roundrobin
    bind 127.0.0.1:{0}
    server one 127.0.0.1:{1} check
    server two 127.0.0.1:{2} check
"""


@pytest.fixture
def spawn(tmp_path):
    started = []

    def start(program, *arguments, called=None):
        if not (path := shutil.which(program)):
            pytest.skip(f"needs {program}")
        if called:
            path = shutil.copy(path, tmp_path / called)
        command = [path, *map(str, arguments)]
        started.append(subprocess.Popen(command, cwd=tmp_path, start_new_session=True))
        return started[-1]

    yield start
    for child in started:
        with child, suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)


def free_ports(how_many):
    servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(how_many)]
    ports = [server.getsockname()[1] for server in servers]
    for server in servers:
        server.close()
    return ports


def answers(port):
    connection = HTTPConnection("127.0.0.1", port, timeout=5)
    with suppress(OSError):
        connection.request("GET", "/")
        return connection.getresponse().read() == bytes(200)


def assert_watches(sampler, port, *bots):
    """Sends turns, each taken to last a second, until all the bots are sampled."""
    until(lambda: answers(port))
    watching, seconds = sampler(url=f"http://127.0.0.1:{port}/"), count()

    def has_found_all():
        answers(port)
        watching.sample(Window(), next(seconds))
        sources = filter(None, map(watching.processes_of, watching.watched))
        return {source.roots[0].pid for source in sources} >= {bot.pid for bot in bots}

    until(has_found_all)
    assert watching.unseen == []
    return watching


@pytest.mark.parametrize("called", [None, "front"], ids=["by its name", "renamed"])
@pytest.mark.parametrize("proxy", ["nginx", "haproxy"])
def test_both_replicas_behind_a_proxy_are_found(spawn, sampler, tmp_path, proxy, called):
    ports = free_ports(3)
    bots = [spawn(sys.executable, "-c", BOT, "127.0.0.1", port) for port in ports[1:]]
    until(lambda: all(map(answers, ports[1:])))
    (tmp_path / "conf").write_text({"nginx": NGINX, "haproxy": HAPROXY}[proxy].format(*ports))
    options = {"nginx": ["-p", ".", "-e", "log", "-c"], "haproxy": ["-f"]}[proxy]
    front = spawn(proxy, *options, "conf", called=called)
    watching = assert_watches(sampler, ports[0], *bots)
    assert not str(watching.watched.get("bot")).startswith(f"{called or proxy} (pid {front.pid})")


def test_check_names_the_bot_behind_a_relay(spawn, tmp_path):
    front, back = free_ports(2)
    bot = spawn(sys.executable, "-c", BOT, "127.0.0.1", back)
    relay = spawn("socat", f"TCP-LISTEN:{front},bind=127.0.0.1,fork", f"TCP:127.0.0.1:{back}")
    until(lambda: answers(front))
    write_scenario(tmp_path, f"http://127.0.0.1:{front}/")
    found = f"(pid {bot.pid}), found at 127.0.0.1:{back} behind socat (pid {relay.pid})"
    assert found in loadeval(tmp_path, "check").output


def test_a_container_behind_docker_proxy_is_found(spawn, sampler):
    """socat stands in for docker-proxy, and another is a sidecar inside the container."""
    name = f"le{os.getpid()}"

    def ip(line):
        return subprocess.run(["ip", *line.split()], capture_output=True).returncode

    if not shutil.which("ip") or ip(f"netns add {name}"):
        pytest.skip("needs iproute2 and the right to make a network namespace")
    try:
        for line in (
            f"link add {name} type veth peer name eth0 netns {name}",
            f"addr add 198.18.77.1/30 dev {name}",
            f"link set {name} up",
            f"-n {name} addr add 198.18.77.2/30 dev eth0",
            f"-n {name} link set eth0 up",
            f"-n {name} link set lo up",
        ):
            assert ip(line) == 0, line
        (port,) = free_ports(1)
        listen = f"TCP-LISTEN:{port},bind=127.0.0.1,fork"
        spawn("socat", listen, "TCP:198.18.77.2:80", called="docker-proxy")
        inside = ("ip", "netns", "exec", name)
        spawn(*inside, "socat", "TCP-LISTEN:80,fork", "TCP:127.0.0.1:5005")
        bot = spawn(*inside, sys.executable, "-c", BOT, "127.0.0.1", 5005)
        assert list(assert_watches(sampler, port, bot).watched) == ["bot"]
    finally:
        ip(f"link del {name}")
        ip(f"netns del {name}")
