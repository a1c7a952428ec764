"""Renders a template inside the shell that all pages share."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from loadeval.core.text import printable
from loadeval.messages.formatting import Language, amount, number, percent
from loadeval.report.html.words import Words


def render(template: str, lang: Language, **context: Any) -> str:
    """Templates extend page.html, and get their words from `t`."""
    return printable(_environment().get_template(template).render(t=Words(lang), **context))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # a template is rendered once, so compiling is most of its cost
    )
    environment.filters |= {
        "amount": amount,
        "percent": percent,
        "number": lambda value: "-" if value is None else number(value),
    }
    return environment
