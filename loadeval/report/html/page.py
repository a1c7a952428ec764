"""Renders a template inside the shell that all pages share."""

import re
from collections.abc import Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from loadeval.core.text import printable
from loadeval.messages.formatting import Language, amount, money, number, percent
from loadeval.messages.plain import fields_of
from loadeval.report.html.words import Words


def render(
    template: str, lang: Language = "en", footer: Sequence[str] = (), **context: object
) -> str:
    """Pages extend page.html. Every template gets its words from `t`.

    The items of `footer` stand at the end of the page, and at the foot of every printed sheet.
    """
    page = _environment().get_template(template)
    return printable(page.render(t=Words(lang), footer=footer, **context))


def _css_string(text: str) -> Markup:
    """Only letters and digits stay as they are, so no text can end the string or the style."""
    return Markup('"' + "".join(c if c.isalnum() else f"\\{ord(c):x} " for c in text) + '"')


def _with_code(text: str) -> Markup:
    """Sentences put keys and commands in backticks, as a terminal needs."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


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
        "css_string": _css_string,
        "money": money,
        "with_code": _with_code,
        "numbered": lambda items: enumerate(items, 1),
        "percent": percent,
        "number": lambda value: "-" if value is None else number(value),
    }
    return environment
