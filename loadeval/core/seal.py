"""A record's digest, and whether it is the one that the record had when its run ended."""

from enum import StrEnum

from msgspec import Struct


class Seal(StrEnum):
    INTACT = "intact"
    BROKEN = "broken"
    NONE = "none"  # The run is live or was killed, or a release that made no seals recorded it.


class Digests(Struct, frozen=True):
    """Each is SHA-256, in hexadecimal. A run that is only in memory has none."""

    record: str = ""
    with_ratings: str = ""  # This is `record` until people's ratings have been read in.
    seal: Seal = Seal.NONE
