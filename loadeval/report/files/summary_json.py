"""`summary.json`: the verdict and every figure, for scripts."""

from loadeval.analysis.summary import Summary
from loadeval.messages.plain import as_json, fields_of

# A person who opens the file should find these at its top.
_FIRST = ("format", "verdict", "parts", "reasons", "notes", "not_judged", "digest", "seal", "run")


def summary_json(summary: Summary) -> str:
    fields = fields_of(summary)
    return as_json({name: fields[name] for name in _FIRST} | fields, ensure_ascii=False) + "\n"
