"""Writes grafana/dashboards/. Run it after any change here; a test holds the two together."""

import json
import re
from pathlib import Path

from grafana_foundation_sdk.builders import common, dashboard, heatmap, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.common import DataSourceRef

from loadeval.messages.phrase import catalogue

FOLDER = Path(__file__).parent.parent / "grafana" / "dashboards"
SOURCE = DataSourceRef("prometheus", "${datasource}")
STATUS_COLOURS = {"pass": "green", "inconclusive": "orange", "fail": "red"}


def series(selector):
    """`turns_total{result="ok"}` becomes that series of the chosen run."""
    name, labels = re.fullmatch(r"(\w+)(?:\{(.*)\})?", selector).groups()
    return f'loadeval_{name}{{run="$run"{f", {labels}" if labels else ""}}}'


def rate(selector, by=""):
    return f"sum{f' by ({by}) ' if by else ''}(rate({series(selector)}[$__rate_interval]))"


def per_s(selector, by=""):
    """Counters move once a window. The time under load moves with them, which cancels the steps."""
    return f"{rate(selector, by)} / scalar({rate('loaded_seconds_total')})"


def share(counter, part, whole="", by=""):
    return f"{rate(f'{counter}{{{part}}}', by)} / {rate(f'{counter}{{{whole}}}', by)}"


def quantile(percent, histogram, by=""):
    buckets = rate(f"{histogram}_bucket", f"le, {by}" if by else "le")
    return f"histogram_quantile({percent / 100:g}, {buckets})"


def quantiles(histogram, *percents):
    return {f"p{percent}": quantile(percent, histogram) for percent in percents}


def last(selector):
    """Still shown after the run has ended."""
    return f"last_over_time({series(selector)}[$__range])"


def peak(selector):
    """A short spike stays visible in a week's chart."""
    return f"max_over_time({series(selector)}[$__interval])"


def tile(title, unit, expr, legend="", span=4, colours=()):
    """`colours` is (from what value, colour), rising."""
    steps = [model.Threshold(*step) for step in colours or [(None, "text")]]
    query = prometheus.Dataquery().ref_id("A").expr(expr).legend_format(legend).instant()
    return (
        _common(stat.Panel(), title, unit, span, 4)
        .with_target(query)
        .graph_mode("none")
        .text_mode("value_and_name" if legend else "value")
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .thresholds(dashboard.ThresholdsConfig().mode("absolute").steps(steps))
    )


def status_tile(title, selector, about):
    """`selector` has a %s for the status. Its series give one number, which is shown as words."""
    terms, words = [], {0: ("not asked", "text")}
    for code, (status, colour) in enumerate(STATUS_COLOURS.items(), 1):
        terms.append(f"{code} * sum({last(selector % status)})")
        words[code] = status, colour
    return worded_tile(title, " + ".join(terms), words).description(about)


def worded_tile(title, expr, words):
    """`words` maps each value to its text and colour."""
    results = {
        str(value): model.ValueMappingResult(text=text, color=colour, index=index)
        for index, (value, (text, colour)) in enumerate(words.items())
    }
    return tile(title, "none", expr).mappings([model.ValueMap(results)]).no_value("not judged yet")


def verdict():
    """Every dashboard begins with these."""
    yield "The verdict so far"
    for part, question in catalogue()["question"].items():
        yield status_tile(part.capitalize(), f'part{{part="{part}", status="%s"}}', question[0])
    yield status_tile("Verdict", 'verdict{status="%s"}', "The worst of the four parts.")
    yield worded_tile(
        "The load", last("run_ended"), {0: ("going on", "text"), 1: ("ended", "text")}
    )


def chart(title, unit, lines, about="", span=12):
    """`lines` maps a legend to its query."""
    legend = common.VizLegendOptions().show_legend(True).display_mode("list").placement("bottom")
    panel = (
        _common(timeseries.Panel(), title, unit, span, 8)
        .description(about)
        .legend(legend)
        .tooltip(common.VizTooltipOptions().mode("multi").sort("desc"))
        .show_points("never")
        .axis_soft_min(0)
    )
    for ref, (name, expr) in zip("ABCDEF", lines.items(), strict=False):
        panel.with_target(prometheus.Dataquery().ref_id(ref).expr(expr).legend_format(name).range())
    return panel


def spread():
    expr = f"sum by (le) (increase({series('turn_duration_seconds_bucket')}[$__rate_interval]))"
    query = prometheus.Dataquery().ref_id("A").expr(expr).legend_format("{{le}}").format("heatmap")
    colours = heatmap.HeatmapColorOptions().mode("scheme").scheme("Blues").steps(64)
    return (
        _common(heatmap.Panel(), "Latency distribution", "short", 12, 8)
        .with_target(query.range())
        .max_data_points(200)
        .calculate(False)
        .color(colours.exponent(0.5).fill("blue"))
        .filter_values(heatmap.FilterValueRange().le(1e-9))
        .y_axis(heatmap.YAxisConfig().unit("s"))
    )


def _common(panel, title, unit, span, height):
    return panel.title(title).unit(unit).datasource(SOURCE).span(span).height(height)


BAD_ABOVE_0 = [(None, "green"), (1e-9, "red")]
BAD_BELOW_1 = [(None, "red"), (1, "green")]
ERROR_RATE = share("turns_total", 'result="failed"')
RIGHT = share("judged_total", 'result="right"', by="stream")
EXCUSED = 'events{excused="yes"}'
ENDED = 'outcome!="cut_off"'
BUCKETED = "Estimated from buckets. The tiles have the summary's exact figures."


def load():
    failed, turns = last('turns_total{result="failed"}'), last("turns_total")
    latency = last('run_latency_seconds{statistic=~"p50|p99|max"}')
    yield "The run so far"
    yield tile("Time under load", "dtdurations", last("loaded_seconds_total"))
    yield tile("Turns", "locale", f"sum({turns})")
    yield tile("Failed", "percentunit", f"sum({failed}) / sum({turns})")
    parked = "The share of the planned user time spent backing off or obeying Retry-After."
    yield tile("Users parked", "percentunit", last("parked_ratio")).description(parked)
    yield tile("Exact latency", "s", latency, "{{statistic}}", 8)
    holding = f"{last('gate_holds')} and {last('gate_decided')} == 1"
    yield tile("Gates holding", "bool_yes_no", holding, "{{gate}}", 24, BAD_BELOW_1)
    yield "Load and latency"
    yield chart("Turns a second", "short", {"{{stream}}": per_s("turns_total", "stream")})
    users = {"active": series("active_users"), "planned": series("planned_users")}
    users["parked"] = per_s("parked_seconds_total")
    yield chart("Users", "short", users | {"turns in flight": per_s("busy_seconds_total")})
    arrivals = {"actual": per_s("arrivals_total"), "planned": series("planned_arrivals_per_second")}
    about = "For a load with a rate. An arrival is counted when its conversation ends."
    yield chart("Arrivals a second", "short", arrivals, about)
    level = series("planned_load_ratio")
    levels = {"level": level, "{{phase}}": f"({series('phase')} == 1) * scalar({level})"}
    about = "The share of the scenario's users or rate, coloured by the profile's phase."
    yield chart("Planned level and phase", "percentunit", levels, about)
    yield chart("Latency", "s", quantiles("turn_duration_seconds", 50, 90, 99), BUCKETED)
    yield spread()
    by_stream = quantile(99, "turn_duration_seconds", "stream")
    yield chart("p99 by stream", "s", {"{{stream}}": by_stream}, BUCKETED)
    answering = f"{rate('text_bytes_total')} / {rate('answer_seconds_total')}"
    text = {"under load": per_s("text_bytes_total"), "of response time": answering}
    yield chart("Text answered", "binBps", text)
    yield chart("Error rate", "percentunit", {"failed": ERROR_RATE})
    yield chart("Errors a second", "short", {"{{kind}}": f"{per_s('errors_total', 'kind')} > 0"})
    yield "Streamed replies"
    first = quantiles("first_token_seconds", 50, 99)
    first["reasoning p50"] = quantile(50, "first_reasoning_seconds")
    yield chart("Time to first token", "s", first, span=8)
    yield chart("Time between chunks", "s", quantiles("chunk_gap_seconds", 50, 99), span=8)
    tokens = {
        "{{kind}}": per_s("tokens_total", "kind"),
        "in one stream": f"{rate('writing_tokens_total')} / {rate('writing_seconds_total')}",
    }
    yield chart("Tokens a second", "short", tokens, span=8)
    yield "The tester"
    busy = f"{rate('worker_cpu_seconds_total')} / {rate('worker_seconds_total')}"
    about = "Above 90% the tester is the limit: raise --workers."
    yield chart("Workers' CPU", "percentunit", {"of a core each": busy}, about)
    yield chart("Workers' timer lag", "s", quantiles("worker_lag_seconds", 50, 99))


def dialogue():
    ended = f"dialogues_total{{{ENDED}}}"
    scores = last('score_ratio{stream="dialogues"}')
    length = f"sum({last('dialogue_messages_total')}) / sum({last(ended)})"
    yield "Dialogues"
    yield tile("Ended", "locale", f"sum({last(ended)})")
    yield tile("Mean length", "short", length)
    yield tile("The run so far", "percentunit", scores, "{{figure}}", 16)
    yield chart("Outcomes a second", "short", {"{{outcome}}": f"{per_s(ended, 'outcome')} > 0"})
    succeeded, judged = "dialogues_succeeded_total", "dialogues_judged_total"
    success = f"{rate(succeeded, 'user_type')} / {rate(judged, 'user_type')}"
    yield chart("Success by user type", "percentunit", {"{{user_type}}": success})
    for title, unit, counter in (
        ("Completion by user type", "percentunit", "dialogues_complete_total"),
        ("Mean length by user type", "short", "dialogue_messages_total"),
    ):
        expr = f"{rate(counter, 'user_type')} / {rate(ended, 'user_type')}"
        yield chart(title, unit, {"{{user_type}}": expr})
    slots = share("slot_checks_total", 'result="right"', by="slot")
    yield chart("Slot accuracy", "percentunit", {"{{slot}}": slots})
    first = share("slot_checks_total", 'attempt="first", result="right"', 'attempt="first"', "slot")
    yield chart("First-try accuracy", "percentunit", {"{{slot}}": first})
    yield "Suites"
    right = share("cases_total", 'outcome="right"', by="suite")
    yield chart("Accuracy", "percentunit", {"{{suite}}": right})
    yield chart("Cases a second", "short", {"{{outcome}}": per_s("cases_total", "outcome")})
    for title, figures in (
        ("Precision so far", "precision"),
        ("Recall so far", "recall"),
        ("F1 so far", "f1"),
        ("Rejection rate so far", "rejection_rate"),
        ("NDCG so far", "ndcg"),
        ("MRR so far", "mrr"),
    ):
        expr = series(f'score_ratio{{figure="{figures}"}}')
        yield chart(title, "percentunit", {"{{stream}}": expr}, span=8)


def stability():
    loaded, events = last("loaded_seconds_total"), last('events{excused="no"}')
    yield "The run so far"
    yield tile("Progress", "percentunit", f"{loaded} / {last('planned_seconds')}")
    yield tile("Time left", "dtdurations", f"clamp_min({last('planned_seconds')} - {loaded}, 0)")
    yield tile("Gaps in the load", "s", last("gap_seconds_total"), colours=BAD_ABOVE_0)
    excused = f"sum({last(EXCUSED)})"
    yield tile("Events excused", "short", excused, span=3).description("Or within the budget.")
    yield tile("Events not excused", "short", events, "{{kind}}", 9, BAD_ABOVE_0)
    yield "Service"
    yield chart("Latency", "s", quantiles("turn_duration_seconds", 50, 90, 99), span=8)
    yield chart("Error rate", "percentunit", {"failed": ERROR_RATE}, span=8)
    yield chart("Answered right", "percentunit", {"{{stream}}": RIGHT}, span=8)
    yield "The target's resources"
    memory = series("target_resident_memory_bytes")
    levels = {
        "{{target}} peak": peak("target_resident_memory_bytes"),
        "{{target}} hourly low": f"min_over_time({memory}[1h])",
    }
    yield chart("Physical memory", "bytes", levels, "A leak lifts the low; garbage only the peak.")
    yield chart("Memory growth a day", "bytes", {"{{target}}": f"deriv({memory}[6h]) * 86400"},
                "The slope of the last six hours. The report has the verdict.")  # fmt: skip
    cores = f"avg_over_time({series('target_cpu_cores')}[$__rate_interval])"
    per_turn = f"{cores} / scalar({per_s('turns_total')})"
    for title, unit, lines in (
        ("Virtual memory", "bytes", {"{{target}}": peak("target_virtual_memory_bytes")}),
        ("CPU cores busy", "short", {"{{target}}": cores}),
        ("CPU time per turn", "s", {"{{target}}": per_turn}),
        ("Handles", "short", {"{{target}}": peak("target_open_handles")}),
        ("Threads", "short", {"{{target}}": peak("target_threads")}),
        ("Sockets", "short", {"{{target}}": peak("target_sockets")}),
        ("Network", "binBps", {"{{direction}}": per_s("wire_bytes_total", "direction")}),
        ("GPUs busy", "short", {"{{target}}": peak("target_gpu_devices")}),
        ("GPU memory", "bytes", {"{{target}}": peak("target_gpu_memory_bytes")}),
    ):
        yield chart(title, unit, lines, span=8)
    named = {"{{target}} {{name}}": peak("target_reading")}
    yield chart("Gauges that the scenario names", "short", named, span=24)
    yield "Hosts and the tester"
    yield chart("Host CPU", "percentunit", {"{{host}}": peak("host_cpu_ratio")}, span=8)
    yield chart("Host memory", "bytes", {"{{host}}": peak("host_memory_used_bytes")}, span=8)
    yield chart("Tester memory", "bytes", {"tester": peak("tester_resident_memory_bytes")}, span=8)


def annotation(name, colour, expr, title):
    query = dashboard.AnnotationQuery().name(name).datasource(SOURCE).enable(True)
    return query.icon_color(colour).expr(expr).title_format(title).step("10s")


def board(name, title, since, refresh, panels):
    runs = (
        dashboard.QueryVariable("run")
        .label("Run")
        .datasource(SOURCE)
        .query("label_values(loadeval_run_info, run)")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_DESC)  # the newest first
    )
    began = f"{peak('event_timestamp_seconds')} * 1000"
    others = dashboard.DashboardLink("loadeval").type("dashboards").tags(["loadeval"])
    built = (
        dashboard.Dashboard(f"loadeval: {title}")
        .uid(f"loadeval-{name}")
        .tags(["loadeval"])
        .time(f"now-{since}", "now")
        .refresh(refresh)
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(others.include_vars(True))
        .with_variable(
            dashboard.DatasourceVariable("datasource").label("Source").type("prometheus")
        )
        .with_variable(runs)
        .annotation(annotation("Events", "red", began, "{{kind}}").use_value_for_time(True))
        .annotation(annotation("Maintenance", "blue", f"{peak('maintenance')} > 0", "maintenance"))
    )
    for number, panel in enumerate([*verdict(), *panels], 1):
        if isinstance(panel, str):
            built.with_row(dashboard.Row(panel).id(number))
        else:
            built.with_panel(panel.id(number))
    return json.dumps(built.build(), cls=JSONEncoder, indent=1, sort_keys=True) + "\n"


def generate():
    """Each file's name and text."""
    boards = (
        ("load", "load and latency", "30m", "10s", load()),
        ("dialogue", "dialogue and semantics", "30m", "10s", dialogue()),
        ("stability", "stability", "7d", "1m", stability()),
    )
    return {f"{spec[0]}.json": board(*spec) for spec in boards}


if __name__ == "__main__":
    for file_name, text in generate().items():
        (FOLDER / file_name).write_text(text, "utf-8")
