import json
from types import SimpleNamespace

from loadeval.datasets.cases.load import load_cases
from loadeval.datasets.tables.table import scan_table
from loadeval.datasets.tasks import load_tasks
from loadeval.scenario.root import from_plain


def write(folder, name, text, encoding="utf-8"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def write_jsonl(folder, *rows, name="cases.jsonl"):
    return write(folder, name, "".join(json.dumps(row) + "\n" for row in rows))


def read_table(path, **options):
    """The whole table, and where each row is."""
    scan = scan_table(path, **options)
    found = list(scan.rows)
    return SimpleNamespace(
        columns=scan.columns,
        rows=[row for _, row in found],
        place=lambda index: scan.place(found[index][0]),
        said=said(scan.reading),
    )


def said(reading):
    return [str(sentence) for sentence in reading.details()]


def scenario_with(**keys):
    return from_plain({"target": {"kind": "demo"}, **keys})


def suite_of(path, function="intent", **keys):
    return {"name": "s", "function": function, "data": str(path), **keys}


def loaded(path, function="intent", **keys):
    scenario = scenario_with(suites=[suite_of(path, function, **keys)])
    return load_cases(scenario, scenario.suites[0])


def cases_in(path, function="intent", **keys):
    return loaded(path, function, **keys).cases


def tasks_in(path, **keys):
    return load_tasks(scenario_with(dialogues={"tasks": str(path), **keys}))


def range_query(*series, kind="matrix"):
    result = [
        {"metric": labels, "values": [[1_800_000_000 + 3600 * h, str(v)] for h, v in points]}
        for labels, points in series
    ]
    return json.dumps({"status": "success", "data": {"resultType": kind, "result": result}})
