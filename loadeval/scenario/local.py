"""The `target` keys of engines that the tester starts itself."""

from typing import Annotated

from msgspec import Meta

from loadeval.scenario.base import Count
from loadeval.scenario.target import MappedTarget


class LocalTarget(MappedTarget, kw_only=True):
    pool: Count = 1


class ProcessTarget(LocalTarget, tag="process", kw_only=True):
    command: Annotated[list[str], Meta(min_length=1)]


class PythonTarget(LocalTarget, tag="python", kw_only=True):
    function: str
