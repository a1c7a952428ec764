"""A gate in plain words, such as "Dialogue success at least 95%", and what was measured."""

from loadeval.analysis.gate_units import Unit, written
from loadeval.analysis.gates import GateResult
from loadeval.analysis.paths import Path
from loadeval.messages.phrase import Phrase, Text, catalogue, phrase
from loadeval.scenario.gate import Gate

# Under this, a share has too many zeros to be taken in at a glance.
_TINY_SHARE = 0.001
# A limit is the user's own number, so it keeps all the digits that were typed.
_LIMIT_DIGITS, _MARGIN_DIGITS = 12, 3
_TIMES = ("first_token", "first_reasoning", "chunk_gap")
# A figure's own name already says that it is one of these.
_IMPLIED = ("suites", "latency", "turns", "coverage", "answers", "throughput", "stability")


def figure_name(path: Path) -> Text:
    """A figure that has no name in the catalogue is known by its path."""
    *within, last = path
    tables, group = catalogue(), within[-1] if within else ""
    name: Text
    if group in _TIMES and last in tables["column"]:
        name = phrase("gate.of_time", time=Phrase(f"report.{within.pop()}"), figure=last)
    elif group in ("cost", "tokens") and last in tables[group]:
        name = Phrase(f"{within.pop()}.{last}")
        name = phrase("gate.of_tokens", figure=name) if group == "tokens" else name
    elif group in tables["gate_key"]:
        name = Phrase(f"gate_key.{within.pop()}", {"key": last})
    elif last in tables["figure"]:
        name = Phrase(f"figure.{last}")
    else:
        return ".".join(path)
    implied = (*_IMPLIED, "by_user_type", *(() if group == "latency" else ("dialogues",)))
    owners: list[Text] = [part for part in within if part not in implied]
    return phrase("gate.of_owners", name=name, owners=owners) if owners else name


def limit_words(result: GateResult) -> Phrase:
    gate = Gate(result.gate)
    limit = written(gate.limit, result.unit, digits=_LIMIT_DIGITS)
    words = Phrase(f"gate_sign.{gate.sign}", {"limit": limit})
    if gate.period_s:
        return phrase("gate.in_every", limit=words, period=gate.period_s)
    return phrase("gate.during", limit=words, phase=gate.phase) if gate.phase else words


def requirement(gate: GateResult) -> Phrase:
    return phrase("gate.requirement", name=figure_name(gate.path), limit=limit_words(gate))


def measured(gate: GateResult, whole_run: bool = False) -> Text:
    """With `whole_run`, it takes in the periods that the gate leaves out."""
    value = gate.whole_run_value if whole_run and gate.whole_run_value is not None else gate.value
    if value is None:
        return "-"
    if gate.unit is Unit.SHARE and (odds := one_in(value)):
        return phrase("gate.tiny", share=written(value, gate.unit, gate.limit), odds=odds)
    return written(value, gate.unit, gate.limit)


def margin(gate: GateResult) -> Text:
    if gate.margin is None:
        return "-"
    size = ("+" if gate.margin > 0 else "") + written(gate.margin, gate.unit, 0, _MARGIN_DIGITS)
    return phrase("gate.points", size=size.rstrip("%")) if gate.unit is Unit.SHARE else size


def one_in(share: float | None) -> Phrase | None:
    """A tiny share as "1 in 12,000". Any other reads well enough as a percentage."""
    if not share or not 0 < share < _TINY_SHARE:
        return None
    return phrase("gate.one_in", count=float(f"{1 / share:.2g}"))
