"""Which system each run of a campaign tested, by the scenario's `mode` and `system`."""

import re
from collections.abc import Mapping, Sequence

from loadeval.core.matching import fold
from loadeval.standard.evidence import RunEvidence

# The keys of `system` are the user's own, so a version is known by such a key or by its dots.
_VERSION_KEY = re.compile(r"version|\b(build|release|revision|commit|tag)( id| number)?$|版本")
_DOTTED = re.compile(r"\d\.\d")
_NAME_KEY = re.compile(r"^(name|product|system|model)( name)?$|名称|型号")
# These describe the conditions of a test, which may vary from run to run.
_CONDITION_KEY = re.compile(
    r"\b(hardware|cpu|gpu|memory|network|host|operating system|os|operator|tester|date|notes?)\b"
    "|硬件|内存|网络|主机|操作系统|人员|日期|备注"
)


def by_mode(runs: Sequence[RunEvidence]) -> dict[str, list[RunEvidence]]:
    """A mode that only a demo run or a log has is no system of its own."""
    modes = {run.summary.run.mode for run in runs if run.is_real} or {runs[0].summary.run.mode}
    groups: dict[str, list[RunEvidence]] = {mode: [] for mode in sorted(modes, reverse=True)}
    for run in runs:
        groups.get(run.summary.run.mode, next(iter(groups.values()))).append(run)
    return groups


def version_of(system: Mapping[str, str]) -> dict[str, str]:
    """The entries that say what was tested. It is empty unless one of them is a version."""
    keys = {key: fold(key).replace("_", " ") for key in system}
    keys = {key: words for key, words in keys.items() if not _CONDITION_KEY.search(words)}
    versions = {
        k for k, words in keys.items() if _VERSION_KEY.search(words) or _DOTTED.search(system[k])
    }
    names = {key for key, words in keys.items() if versions and _NAME_KEY.search(words)}
    return {key: value for key, value in system.items() if key in versions | names}


def differing_versions(runs: Sequence[RunEvidence]) -> bool:
    """One run may say more than another, but one that states no version matches none that does.

    Only the values are compared, since scenarios may name their keys in different languages.
    """
    stated = [{*map(fold, version_of(run.scenario.system).values())} for run in runs if run.is_real]
    fullest = max(stated, key=len, default=set())
    return bool(fullest) and not all(values and values <= fullest for values in stated)
