"""What tells a watched process from its replacement, kept so that a resumed run can tell too."""

from msgspec import Struct


class LocalIdentity(Struct, frozen=True, tag="local"):
    """Processes on the tester's own host."""

    boot_id: str  # It is empty where the system has none.
    starts: dict[int, float]  # By pid, when each process started.
    is_testers_child: bool = False  # Then it ends with the tester, which is no fault of its own.


class ReportedIdentity(Struct, frozen=True, tag="reported"):
    """Figures, such as a start time, that a target reports and that change when it restarts."""

    values: dict[str, float]
    tolerances: dict[str, float] = {}  # By the same names, how far each may move otherwise.

    def differs_from(self, earlier: "ReportedIdentity") -> bool:
        return any(
            abs(self.values[name] - earlier.values[name]) > self.tolerances.get(name, 0)
            for name in self.values.keys() & earlier.values.keys()
        )


Identity = LocalIdentity | ReportedIdentity
