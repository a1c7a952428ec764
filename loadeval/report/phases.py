"""The sentences about spikes and rests, which the terminal and the report share."""

from collections.abc import Iterator, Sequence

from loadeval.analysis.leaks.units import amount_in
from loadeval.analysis.rests import Rest
from loadeval.analysis.spikes import SpikeResult
from loadeval.analysis.verdict import Status
from loadeval.messages.phrase import Phrase, phrase


def spike_line(spike: SpikeResult) -> Phrase:
    outcome = phrase("phases.not_seen")
    if spike.latency_recovery_s is not None and spike.errors_recovery_s is not None:
        latency, errors = spike.latency_recovery_s, spike.errors_recovery_s
        outcome = phrase("phases.back", latency=latency, errors=errors)
    elif spike.status is not Status.NOT_JUDGED:
        outcome = phrase("phases.not_back")
    name = spike.name or phrase("phases.a_spike")
    length = spike.end_s - spike.start_s
    return phrase("phases.spike", name=name, start=spike.start_s, length=length, outcome=outcome)


def rest_lines(rests: Sequence[Rest]) -> Iterator[Phrase]:
    for rest in rests:
        for owner, resources in rest.resources.items():
            for resource, one in resources.items():
                # The sentence names the resource, so a count needs no unit.
                unit = "" if one.unit == resource else one.unit
                line = phrase(
                    "phases.rest",
                    name=rest.name or phrase("phases.a_rest"),
                    start=rest.start_s,
                    owner=owner,
                    resource=resource,
                    back=amount_in(unit, max(one.came_back, 0)),
                    loaded=amount_in(unit, one.under_load),
                    resting=amount_in(unit, one.at_rest),
                )
                if change := one.since_last_rest:
                    size = amount_in(unit, abs(change))
                    higher = phrase("phases.higher", line=line, size=size)
                    line = higher if change > 0 else phrase("phases.lower", line=line, size=size)
                yield line
