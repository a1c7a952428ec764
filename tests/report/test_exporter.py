import importlib.util
import json
import threading
import time
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families
from ruamel.yaml import YAML

from loadeval import shipped
from loadeval.analysis.run import Run
from loadeval.analysis.summary import summarize
from loadeval.core.errors import InputError
from loadeval.core.progress import Ended
from loadeval.core.window import Window
from loadeval.report.prometheus import exporter as prometheus
from loadeval.report.prometheus.exporter import Exporter
from loadeval.run.plan import make_plan
from tests.report.scraped import get
from tests.support.cli import free_port, loadeval, write_scenario

FIXED = ("turns_total", "turn_duration_seconds_bucket", "text_bytes_total", "dialogues_total",
         "slot_checks_total", "active_users", "target_resident_memory_bytes", "host_cpu_ratio",
         "host_memory_used_bytes", "events", "part", "verdict", "parked_seconds_total")  # fmt: skip


@pytest.fixture
def run(tmp_path):
    plan = make_plan(write_scenario(tmp_path, "http://127.0.0.1:1/"), "soak", None, {})
    return Run.of_windows(plan.manifest, plan.scenario, [], Ended.NOT_YET)


@pytest.fixture
def served():
    port = free_port()
    exporter = Exporter("127.0.0.1", port, True)

    def scrape():
        families = text_string_to_metric_families(get(f"http://127.0.0.1:{port}/metrics"))
        return [sample for family in families for sample in family.samples]

    yield exporter, scrape, port
    exporter._run = None  # spare the test the wait
    exporter.close()


def feed(exporter, run, number, watched=True, summary=None):
    window = Window(10 * number, 10 * number + 10, 10)
    window.count("turns", ("dialogues", "http_503"))
    window.detail("statements", ("food", "{food}", "wrong", f"value {number}"))
    for key in [("bot", "rss"), ("host", "cpu"), ("host", "memory_used")] if watched else ():
        window.observe(*key, number)
    run.total.extend(window)
    exporter.update(run, window, summary)


def test_the_fixed_names_are_there_and_the_series_stay_flat(run, served):
    exporter, scrape, _ = served
    summary = summarize(run)
    feed(exporter, run, 0, summary=summary)
    first = scrape()
    assert {f"loadeval_{name}" for name in FIXED} <= {sample.name for sample in first}
    for number in range(1, 300):
        feed(exporter, run, number, summary=summary)
    assert [sample[:2] for sample in scrape()] == [sample[:2] for sample in first]


def test_a_gauge_that_stops_coming_is_dropped(run, served):
    exporter, scrape, _ = served
    shown = []
    for number in range(4):
        feed(exporter, run, number, watched=not number)
        shown.append(any("target_resident" in sample.name for sample in scrape()))
    assert shown == [True, True, False, False]


def test_closing_waits_for_a_scraper_and_for_nobody_else(run, served, monkeypatch):
    exporter, scrape, _ = served
    monkeypatch.setattr(prometheus, "USUAL_INTERVAL_S", 15)
    unscraped = Exporter("127.0.0.1", free_port(), True)
    feed(unscraped, run, 0)
    unscraped.close()
    assert not unscraped._final

    feed(exporter, run, 1, summary=summarize(run))
    scrape()
    closing = threading.Thread(target=exporter.close)
    closing.start()
    time.sleep(0.7)
    last = scrape()
    assert [s.value for s in last if s.name == "loadeval_run_ended"] == [1]
    # It was given no final summary, and the verdict so far must not pass for one.
    held = [s.labels["status"] for s in last if s.name == "loadeval_part" and s.value]
    assert held == ["inconclusive"] * 4
    closing.join()


def test_a_taken_port_stops_only_a_run_that_asked_for_it(served, monkeypatch):
    port = served[2]
    with pytest.raises(InputError, match=f"cannot serve metrics on 127.0.0.1:{port}"):
        Exporter("127.0.0.1", port, True)
    monkeypatch.setattr(prometheus, "USUAL_PORT", port)
    assert Exporter("127.0.0.1", None, True).notes[0].startswith("No metrics")


def test_an_ipv6_address_is_shown_in_brackets():
    port = free_port()
    try:
        exporter = Exporter("::1", port, True)
    except InputError:
        pytest.skip("this host has no IPv6")
    exporter.close()
    assert exporter.notes == [f"Metrics at http://[::1]:{port}/metrics"]


@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")  # which older Grafanas cannot read
def test_the_dashboards_are_what_the_generator_writes():
    path = Path(__file__).parents[2] / "scripts" / "dashboards.py"
    spec = importlib.util.spec_from_file_location("dashboards", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    committed = {file.name: file.read_text() for file in shipped("grafana").glob("dashboards/*")}
    assert module.generate() == committed
    for text in committed.values():
        panels = json.loads(text)["panels"]
        assert [panel["title"] for panel in panels[1:5]] == ["Up", "Fast", "Right", "Steady"]
        boxes = [panel["gridPos"] for panel in panels]
        cells = [
            (box["x"] + x, box["y"] + y)
            for box in boxes
            for x in range(box["w"])
            for y in range(box["h"])
        ]
        assert len(set(cells)) == len(cells) == 24 * (1 + max(y for _, y in cells)), "no holes"


def test_init_writes_a_stack_whose_parts_reach_each_other_on_loopback(tmp_path):
    assert loadeval(tmp_path, "init", "grafana").status == 0
    folder, read = tmp_path / "grafana", YAML(typ="safe").load
    services = read(folder / "compose.yaml")["services"]
    for service in services.values():
        assert service["network_mode"] == "host"
        mounts = [volume.split(":")[0] for volume in service["volumes"]]
        assert all((folder / mount).exists() for mount in mounts if mount.startswith("."))
    assert services["grafana"]["environment"]["GF_SERVER_HTTP_ADDR"] == "127.0.0.1"
    (source,) = read(folder / "provisioning/datasources/prometheus.yml")["datasources"]
    assert source["url"] == "http://127.0.0.1:9090"
    assert "--web.listen-address=127.0.0.1:9090" in services["prometheus"]["command"]
    config = read(folder / "prometheus.yml")
    (job,) = config["scrape_configs"]
    assert job["static_configs"] == [{"targets": [f"127.0.0.1:{prometheus.USUAL_PORT}"]}]
    assert config["global"]["scrape_interval"] == f"{prometheus.USUAL_INTERVAL_S:g}s"
