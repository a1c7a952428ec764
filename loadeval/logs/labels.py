"""Turns a log's labels into a bounded number of workloads, whose names hold no secret.

k6 names a request by its URL unless the script says otherwise, and JMeter can too. Such labels hold
tokens and the ids of sessions, and may all differ.
"""

import re
import zlib
from collections.abc import Collection, Mapping
from unicodedata import normalize

from loadeval.core.conversation import DIALOGUES
from loadeval.core.redaction import MASK
from loadeval.core.text import printable
from loadeval.scenario.base import LONGEST_NAME
from loadeval.scenario.secrets import is_credential

# Each workload is judged alone. With many more, judging a week would take over 500 MB.
MAX_WORKLOADS = 20
OTHER_LABELS = "(other labels)"
# Where labels must be pooled, one with fewer requests than this could show nothing alone.
_LEAST_REQUESTS = 20
_NO_LABEL = "(no label)"
# The patterns should not spend time on a page of text.
_LONGEST_LABEL = 2000
_ID = "{id}"

_QUERY = re.compile(r"[?#](?=[^\s=]*=).*|(?<=\S)\?\S+.*", re.DOTALL)
_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_PATH = re.compile(r"(?P<start>://[^/\s]*|(?<!\S)(?:[\w-]+\.[\w.:-]+)?)(?P<path>/\S*)")
_NAMED_VALUE = re.compile(r"(?<![\w.-])([\w.-]+)=[^\s&;,/]+")
# A part of a path is an id if it is a number, has a run of digits or a long run of hex digits, is
# an address, or is as long as a key and has a digit or many capitals. "v1" and "oauth2" are not.
_IS_ID = re.compile(
    r"^\d+$|\d{4}|^(?=.*\d)[\da-fA-F-]{8,}$|@|%40|^(?=.{16})(?:.*\d|(?:[^A-Z]*[A-Z]){6})"
).search
_UNDECODED = re.compile("[\udc80-\udcff]").search


def without_secrets(label: str) -> str:
    """The label less any URL's login, query and ids, and less any credential that it names."""
    label = _QUERY.sub("", _LOGIN.sub("", label[:_LONGEST_LABEL]))
    label = _PATH.sub(lambda found: found["start"] + _without_ids(found["path"]), label)
    return _NAMED_VALUE.sub(
        lambda found: f"{found[1]}={MASK}" if is_credential(found[1]) else found[0], label
    )


def _without_ids(path: str) -> str:
    # Parameters such as `;jsessionid=` may follow any part of a path.
    parts = (part.partition(";")[0] for part in path.partition("#")[0].split("/"))
    return "/".join(_ID if _IS_ID(part) else part for part in parts)


def name_of(label: str) -> str:
    """A name that a scenario accepts for a suite, and that a gate can quote."""
    name = " ".join(normalize("NFC", without_secrets(label)).split()) or _NO_LABEL
    if _UNDECODED(name):
        raise ValueError("is in another encoding; name it, such as --encoding gb18030")
    name = printable(name)
    if "'" in name:
        name = name.replace('"', "'")
    if name == DIALOGUES:
        return f"{name} (label)"
    if len(name) > LONGEST_NAME:
        # Two labels that differ only near their ends must stay apart.
        ending = f"…{zlib.crc32(name.encode()):08x}"
        return name[: LONGEST_NAME - len(ending)] + ending
    return name


def choose_workloads(counts: Mapping[str, int], wanted: Collection[str]) -> list[str]:
    """The names that are judged alone, the commonest first. The rest share OTHER_LABELS.

    `wanted` are those that the gates name.
    """
    names = sorted((name for name in counts if name != OTHER_LABELS), key=lambda n: (-counts[n], n))
    if len(names) <= MAX_WORKLOADS and OTHER_LABELS not in counts:
        return names
    common = [name for name in names[: MAX_WORKLOADS - 1] if counts[name] >= _LEAST_REQUESTS]
    return [*(name for name in names if name in common or name in wanted), OTHER_LABELS]
