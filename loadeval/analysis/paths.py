"""Follows a gate's path through the typed results: to its value, and to what that value means."""

import re
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from msgspec import Struct, UnsetType

from loadeval.analysis.figures import ERROR_KINDS
from loadeval.core.errors import GRPC_KINDS, InputError, suggest
from loadeval.core.figures import Meaning
from loadeval.messages.plain import fields_of
from loadeval.scenario.gate import Gate

Path = tuple[str, ...]
_ERRORS = ("turns", "errors")
_FINISH_REASONS = "finish_reasons"


def value_at(results: object, path: Path) -> float | None:
    is_error = path[:-1] == _ERRORS and value_at(results, ("turns", "total"))
    if is_error or (path[0] == _FINISH_REASONS and _children(results).get(_FINISH_REASONS)):
        # Only the kinds that came are listed. Any other came 0 times.
        return _number_at(results, path) or 0.0
    return _number_at(results, path)


def meanings_at(results_type: type, path: Path) -> set[Meaning]:
    """The marks on every field along a path that `check_path` has let through."""
    annotation: Any = results_type
    meanings: set[Meaning] = set()
    for name in path:
        annotation, marks = _unwrap(_inner_type(annotation, name))
        meanings |= marks
    return meanings


def check_path(gate: Gate, empty: Struct) -> None:
    """Refuse a misspelt gate. `empty` is the results of no load, which have the scenario's keys."""
    found: object = empty
    annotation: Any = type(empty)
    marks: set[Meaning] = set()
    unforeseen = False  # Below a key that cannot be foreseen, only the types can be checked.
    for depth, name in enumerate(gate.path):
        unforeseen = unforeseen or Meaning.OPEN_KEYS in marks
        if gate.path[:depth] == _ERRORS:
            names = [*ERROR_KINDS, *re.findall(r"^http_\d\d\d$", name)]
            names += GRPC_KINDS if name.startswith("grpc") else ()
        elif unforeseen and get_origin(annotation) in (dict, list):
            names = [name]
        else:
            names = list(_field_types(annotation) if unforeseen else _children(found))
        if name not in names:
            within = f"'{'.'.join(gate.path[:depth])}'" if depth else "the summary"
            when = " for a period" if gate.period_s else " for a phase" if gate.phase else ""
            raise InputError(
                f"gate '{gate}': {within} has no '{name}'{when}; {suggest(name, names)}"
            )
        found = _children(found).get(name)
        annotation, marks = _unwrap(_inner_type(annotation, name))
        is_found_later = gate.phase and name == "stalled_share"
        if is_found_later or (not gate.is_whole_run and Meaning.WHOLE_RUN_ONLY in marks):
            each = "phase" if gate.phase else "period"
            raise InputError(f"gate '{gate}': {name} is kept once per run, not for each {each}")
    if annotation not in (int, float, bool):
        inside = ", ".join(_children(found) or _field_types(annotation))
        hint = f"; add one of {inside}" if inside and not isinstance(found, list) else ""
        raise InputError(f"gate '{gate}': that is not a number{hint}")
    if Meaning.SHARE in marks and gate.limit > 1:
        raise InputError(f"gate '{gate}': this figure runs from 0 to 1; write {gate.limit:g}%")


def _number_at(results: object, path: Path) -> float | None:
    for name in path:
        results = _children(results).get(name)
    return float(results) if isinstance(results, int | float) else None


def _children(found: object) -> dict[str, object]:
    if isinstance(found, Struct):
        return fields_of(found)
    if isinstance(found, list):
        return {str(place): item for place, item in enumerate(found)}
    return found if isinstance(found, dict) else {}


def _inner_type(annotation: Any, name: str) -> Any:
    if get_origin(annotation) in (dict, list):
        return get_args(annotation)[-1]
    return _field_types(annotation).get(name)


@cache
def _field_types(annotation: Any) -> dict[str, object]:
    """A struct's annotations, by the names that its fields have in JSON."""
    if not (isinstance(annotation, type) and issubclass(annotation, Struct)):
        return {}
    hints = get_type_hints(annotation, include_extras=True)
    names = zip(annotation.__struct_fields__, annotation.__struct_encode_fields__, strict=True)
    return {key: hints[name] for name, key in names}


def _unwrap(annotation: Any) -> tuple[Any, set[Meaning]]:
    """The type without its marks and its `| None`, and the marks."""
    marks = set()
    if get_origin(annotation) is Annotated:
        annotation, *metadata = get_args(annotation)
        marks = {mark for mark in metadata if isinstance(mark, Meaning)}
    if get_origin(annotation) in (Union, UnionType):
        annotation = next(one for one in get_args(annotation) if one not in (NoneType, UnsetType))
    return annotation, marks
