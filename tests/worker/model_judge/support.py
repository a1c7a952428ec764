"""What the tests of a model judge share."""

import random

from loadeval.workloads.hooks import HookError

CITIES = ["Paris", "Oslo", "Lima", "Quito", "Cairo", "Hanoi", "Sofia", "Dakar", "Bern", "Kyiv"]


def varied(right, _):
    return f"Well. {right}. Number {random.random()}"


def wrong_about_lima(right, _):
    return "It is Atlantis." if right == "Lima" else f"It is {right}."


def down(*_):
    raise HookError("refused")


def right_share(result):
    return result.summary["answers"]["right_share"]


def accuracy_of(least):
    return [f"suites.faq.accuracy >= {least}"]
