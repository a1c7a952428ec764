"""A run in virtual time, as its operator sees it: the screen, the webhook and the metrics."""

import json
import re
import shutil
import subprocess
from unittest.mock import Mock

import pytest
from ruamel.yaml import YAML

from loadeval import shipped
from loadeval.report.prometheus import exporter
from loadeval.report.webhook import Webhook
from loadeval.run import live
from tests.support.virtual import Simulation

SCRAPE_S = 5  # This is the interval in grafana/prometheus.yml.
needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="needs Prometheus")


class Watched(Simulation):
    """Keeps what each live output was given, with the run time at which it was given."""

    def __init__(self, folder, monkeypatch, *args, events=None, **sections):
        events = {"webhook": "http://127.0.0.1:9/never-called"} | (events or {})
        super().__init__(folder, *args, events=events, **sections)
        self.posts, self.pages, self.last_page = [], [], None
        self._folder = folder
        watched = self

        class Scraped(exporter.Exporter):
            def __init__(self, host, _port, usual, say):
                super().__init__(host, 0, usual, say)
                self._server = Mock()  # It keeps snapshots only if it has a server.

            def update(self, *args):
                super().update(*args)
                watched.pages.append((watched.run_time(), _samples(self._metrics)))

            def _await_last_scrape(self):
                self.collect()  # Only a scraper that has come before is waited for.
                self._final_taken.wait = lambda _: False
                super()._await_last_scrape()
                watched.last_page = _samples(self.collect())

        class Posted(Webhook):
            def _tell(self, *args, **facts):
                super()._tell(*args, **facts)
                self._waiting[-1].result()  # Virtual time must not move on before the post.

            def _post(self, body):
                watched.posts.append((watched.run_time(), json.loads(body)))

        monkeypatch.setattr(live, "Exporter", Scraped)
        monkeypatch.setattr(live, "Webhook", Posted)

    @property
    def announced(self):
        """The run time and the event of each post about an event."""
        return [(at_s, body["event"]) for at_s, body in self.posts if body["type"] == "event"]

    def firing_at(self, at_s):
        """The severity of each alert that the shipped rules would then be firing."""
        return self._alerts('ALERTS{alertstate="firing"}', at_s)

    def fired_by(self, at_s):
        return self._alerts('max_over_time(ALERTS{alertstate="firing"}[1h])', at_s)

    def _alerts(self, expr, at_s):
        """promtool only compares, so it is told to expect nothing, and then lists what it found."""
        check = {"expr": f"count by (alertname, severity) ({expr})", "eval_time": f"{int(at_s)}s"}
        case = {"interval": f"{SCRAPE_S}s", "input_series": self._scraped(at_s)}
        config = YAML(typ="safe").load(shipped("grafana") / "prometheus.yml")["global"]
        cases = {
            "rule_files": [str(shipped("grafana") / "alerts.yml")],
            "evaluation_interval": config["evaluation_interval"],
            "tests": [case | {"promql_expr_test": [check]}],
        }
        (self._folder / "cases.yml").write_text(json.dumps(cases))
        command = ["promtool", "test", "rules", self._folder / "cases.yml"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        output = done.stdout + done.stderr
        firing = dict(re.findall(r'alertname="Loadeval(\w+)", severity="(\w+)"', output))
        assert bool(firing) == bool(done.returncode), output
        return firing

    def page_at(self, at_s):
        return [page for served_s, page in self.pages if served_s <= at_s][-1]

    def _scraped(self, end_s):
        """Each series as a scraper would have had it by then, in promtool's notation."""
        pages = [self.page_at(at_s) for at_s in range(0, int(end_s) + 1, SCRAPE_S)]
        series = []
        for key in {key for page in pages for key in page if not key[0].endswith("_bucket")}:
            name, labels = key
            selector = ",".join(f"{label}={json.dumps(text)}" for label, text in labels)
            readings = (f"{page[key]:f}" if key in page else "stale" for page in pages)
            series.append({"series": f"{name}{{{selector}}}", "values": " ".join(readings)})
        return series


def _samples(metrics):
    return {
        (sample.name, tuple(sorted((k, str(v)) for k, v in sample.labels.items()))): sample.value
        for metric in metrics
        for sample in metric.samples
    }


def values(page, name, by, **labels):
    """The values of one metric on a page that have these labels, by another label."""
    return {
        dict(its).get(by): value
        for (its_name, its), value in page.items()
        if its_name == f"loadeval_{name}" and labels.items() <= dict(its).items()
    }


def parts_on(page):
    return {
        dict(labels)["part"]: dict(labels)["status"]
        for (name, labels), value in page.items()
        if name == "loadeval_part" and value
    }
