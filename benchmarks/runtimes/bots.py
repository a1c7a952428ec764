"""The bots that are soaked, how each is started, and what is true of it by construction."""

from dataclasses import dataclass
from pathlib import Path

TURNS_PER_S = 8
TURNS_PER_SESSION = 4
MB = 2**20

# The resident size of each healthy bot, from which the size of a leak is worked out.
RESIDENT_MB = {"g1": 320, "serial": 200, "go": 50, "node": 54, "aiohttp": 62, "gunicorn": 200}
# Go's collector lets the heap grow to twice what is live, so each byte kept there costs two.
COST_OF_A_BYTE = {"go": 2}
SESSION_OVERHEAD_BYTES = 350  # A session takes about this much before its context.

# The share of the healthy size that is kept by the end of the run.
KEPT_SHARE = {"small": 0.1, "big": 0.5, "recycled": 0.5, "cache": 0.25}
# A cache is full after this share of the run.
CACHE_FULL_AT = {"g1": 0.4, "serial": 0.2, "go": 0.15, "node": 0.3, "aiohttp": 0.35}
# This many threads, goroutines or handles are left behind by the end of the run.
LEFT_BEHIND = {"threads": 120, "goroutines": 1200, "handles": 240}

# `recycled` leaks, but its master replaces each worker in time, so its memory is bounded.
HEALTHY_MODES = ("healthy", "cache", "recycled")
MODES = {
    "g1": ("healthy", "cache", "small", "big", "threads"),
    "serial": ("healthy", "cache", "small"),
    "go": ("healthy", "cache", "small", "big", "goroutines"),
    "node": ("healthy", "cache", "small", "handles"),
    "aiohttp": ("healthy", "cache", "small", "handles"),
    "gunicorn": ("healthy", "recycled", "big"),
}


@dataclass(frozen=True)
class Bot:
    runtime: str
    mode: str

    @classmethod
    def named(cls, name):
        return cls(*name.split("-"))

    @property
    def name(self):
        return f"{self.runtime}-{self.mode}"

    @property
    def is_jvm(self):
        return self.runtime in ("g1", "serial")

    @property
    def leaks(self):
        return self.mode not in HEALTHY_MODES

    def command(self, folder: Path, python: str, port: int, seconds: int):
        match self.runtime:
            case "g1" | "serial":
                collector = "-XX:+UseG1GC" if self.runtime == "g1" else "-XX:+UseSerialGC"
                return ["java", collector, "-Xmx512m", "-cp", folder / "build", "Bot"]
            case "go":
                return [folder / "build" / "gobot"]
            case "node":
                return ["node", folder / "bot.js"]
            case "aiohttp":
                return [python, folder / "bot.py"]
        command = [python, "-m", "gunicorn", "-w3", "-b", f"127.0.0.1:{port}", "--chdir", folder]
        if self.mode != "big":
            # Each of the three workers is replaced about nine times in the run.
            command.append(f"--max-requests={TURNS_PER_S * seconds // 27}")
        return [*command, "bot:flask_app()"]

    def switches(self, seconds: int, scale: float):
        """The environment that gives the bot its mode, with sizes `scale` times the usual."""
        turns = TURNS_PER_S * seconds
        sessions = turns // TURNS_PER_SESSION
        if self.mode == "healthy":
            return {"MODE": "healthy"}
        if self.mode in LEFT_BEHIND:
            every = max(round(sessions / (scale * LEFT_BEHIND[self.mode])), 1)
            return {"MODE": self.mode, "LEAK_EVERY": every}
        kept = scale * KEPT_SHARE[self.mode] * RESIDENT_MB[self.runtime] * MB
        kept /= COST_OF_A_BYTE.get(self.runtime, 1)
        if self.mode == "cache":
            entries = round(CACHE_FULL_AT[self.runtime] * turns)
            return {"MODE": "cache", "CACHE_ENTRIES": entries, "CACHE_BYTES": round(kept / entries)}
        if self.runtime == "gunicorn":
            sessions *= 2  # A session's turns reach two workers on average, and each keeps it.
        session_bytes = max(round(kept / sessions) - SESSION_OVERHEAD_BYTES, 8)
        return {"MODE": "leak", "SESSION_BYTES": session_bytes}


BOTS = [Bot(runtime, mode) for runtime, modes in MODES.items() for mode in modes]
