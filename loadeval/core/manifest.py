"""What was run, and on what."""

from typing import Any, Literal, Self

from msgspec import Struct, field, structs

from loadeval.core.audit import RecordedAudit
from loadeval.core.reading import Reading
from loadeval.messages.formatting import Language
from loadeval.messages.phrase import Phrase, Text

FORMAT = 2
Command = Literal["soak", "run", "eval"]


class DataFile(Struct):
    workload: str = field(name="stream")
    name: str
    rows: int
    bytes: int
    sha256: str


class Manifest(Struct, kw_only=True):
    """What was run, and on what. It holds no secret.

    It is written once, but for `watched` and `unseen`, which the load may change.
    """

    id: str
    command: Command
    started: str  # This is ISO 8601, in UTC.
    planned_s: float  # It is 0 for `eval`, which ends with its data.
    window_s: float
    demo: bool
    scenario: dict[str, Any]  # This is the scenario as it was run, with its overrides applied.
    scenario_path: str
    overrides: dict[str, Any]
    data: list[DataFile]
    slots: list[str]
    watched: dict[str, Text]  # For each name, this says how it was found.
    trial: dict[str, float]  # It has turns and median_ms, and cold_start_s for an engine.
    hardware: dict[str, str | int | list[str] | None]
    versions: dict[str, str]
    # For a run that was made from another tool's log, this is the log's name.
    imported_from: str | None = None
    import_notes: list[Phrase] = []  # These say what was assumed or left out in reading it.
    import_shortfall: Phrase | None = None  # The log shows that its tool fell short of its load.
    trial_notes: list[Phrase] = []  # The trial had these doubts about the scenario.
    # Where the work is done by something that could not be watched, these sentences say why.
    unseen: list[Text] = []
    readings: list[Reading] = []  # These say what was read from each data file, and left out.
    # The reports are written in this language and zone, unless a command is given others.
    lang: Language = "en"
    zone: str = "UTC"
    audit: RecordedAudit | None = None  # An imported log has none, and nor has an older record.

    def shown_in(self, lang: Language | None, zone: str | None) -> Self:
        return structs.replace(self, lang=lang or self.lang, zone=zone or self.zone)
