"""How the run is shown to people."""

from loadeval.messages.formatting import Language
from loadeval.scenario.base import Section, Setting


class Report(Section, kw_only=True):
    lang: Language = "en"
    # This is checked when a run is planned, so that a record opens where the zone is unknown.
    zone: Setting = "UTC"
