"""Renders a template inside the shell that all pages share."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from loadeval.core.text import printable
from loadeval.messages.formatting import Language, amount, money, number, percent
from loadeval.messages.plain import fields_of
from loadeval.report.html.words import Words


def render(template: str, lang: Language = "en", **context: object) -> str:
    """Pages extend page.html. Every template gets its words from `t`."""
    return printable(_environment().get_template(template).render(t=Words(lang), **context))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # A page is rendered once, so compiling is most of its cost.
    )
    environment.filters |= {
        "fields": lambda struct: fields_of(struct).items(),
        "amount": amount,
        "money": money,
        "percent": percent,
        "number": lambda value: "-" if value is None else number(value),
    }
    return environment
