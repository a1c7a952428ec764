"""What a window holds second by second, and item by item, for the analysis to judge afterwards.

Nothing here depends on what is usual for the target, since that is known only once the run is over.
The workers and the import of a log both fill these in, and docs/reference/record.md lists them.
"""

import numpy as np

from loadeval.core.counts import Array

# These are the names in `Window.seconds`. A turn belongs to the second in which it ends.
# The first seven are kept for each workload, and the rest for all together, under "".
ANSWERED = "answered"
LOG_LATENCY = "log_latency"  # This is the sum of `log_latency` over the answered turns.
FAILED = "failed"  # It leaves out the turns that the tester's own limits lost.
UNREACHABLE = "unreachable"  # This is the part of FAILED that found no server, or lost it.
OVERDUE = "overdue"  # This is the part of FAILED that ran out of time.
WRONG = "wrong"  # These are the conversations that were answered to the end, but wrongly.
# These are the dialogues in which a held slot went blank again. A counter has this name too.
FORGOT = "forgot"
USER_MS = "user_ms"  # This is the time that users were active, added up.
PARKED_MS = "parked_ms"  # This is the time that users spent backing off or obeying Retry-After.
LATE_MS = "late_ms"  # This is the worst lag of a worker's timer, if it was LEAST_LATE_MS or more.
LEAST_LATE_MS = 10

# Users who wait for a reply are counted against each of these ages that their wait has reached.
WAIT_AGES_S = (1, 2, 4, 8, 16, 32, 64, 128)


def most_waiting(age_s: int) -> str:
    """Names the most users of a workload that had, at one moment, waited this long or longer."""
    return f"waiting_{age_s}"


def waiting_ms(age_s: int) -> str:
    """Names the time that users of a workload waited beyond this age, added up."""
    return f"waiting_{age_s}_ms"


SIGNS_OF_INCIDENT = (FAILED, PARKED_MS, most_waiting(WAIT_AGES_S[0]))
LOG_SCALE = 100  # Counts are whole numbers, so a logarithm is kept in hundredths.


def log_latency(nanos: Array) -> Array:
    return np.asarray(np.rint(LOG_SCALE * np.log1p(nanos // 1000)), np.int64)


def band_counts(nanos: Array, bounds_ns: Array) -> list[int]:
    """A time on the first bound is not under it, and one on a later bound is not above it."""
    bands = np.maximum(np.searchsorted(bounds_ns, nanos), nanos >= bounds_ns[0])
    return list(np.bincount(bands).tolist())


# These are the names in `Window.items`, each kept for each workload.
CASES = "cases"  # Its index is twice the row of a case that was answered, plus 1 if it was right.
# The index of these two is a case's row. They hold its answered texts, and their microseconds.
TEXTS, TEXT_MICROS = "texts", "text_micros"
MAX_CASES = 50_000  # Later rows are not followed one by one.
USER_LATENCY = "user_latency"  # Its index is from `user_latency_index`.
MAX_USERS = 1000  # Users are spread over replicas by chance, so the first thousand speak for all.
STEPS_A_DOUBLING = 8
LATENCY_STEPS = 24 * STEPS_A_DOUBLING  # From 100 microseconds, these reach 28 minutes.
_SHORTEST_NS = 100_000


def user_latency_index(users: Array, nanos: Array) -> Array:
    """Where these turns are counted. Those of users past MAX_USERS are left out."""
    steps = (STEPS_A_DOUBLING * np.log2(np.maximum(nanos / _SHORTEST_NS, 1))).astype(np.int64)
    indexes = users * LATENCY_STEPS + np.minimum(steps, LATENCY_STEPS - 1)
    return np.asarray(indexes[users < MAX_USERS])


def least_latency_ms(step: int) -> float:
    """The shortest latency that is counted at this step."""
    return _SHORTEST_NS / 1e6 * 2 ** (step / STEPS_A_DOUBLING) if step else 0.0


# These are names in `Window.details`, for workloads with `judge: none`. Each counts a sample of
# the replies, labelled by the workload and then by one trait.
REPLY_TEXTS = "reply_texts"  # The trait is the start of the text if it came before, or else "".
REPLY_LENGTHS = "reply_lengths"  # The trait is `length_step`, written as a number.
REPLY_ENDINGS = "reply_endings"  # The trait is "sentence", "question" or "open".


def length_step(characters: int) -> int:
    return int(STEPS_A_DOUBLING * np.log2(characters + 1))
