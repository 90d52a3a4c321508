"""Formulas become MathML when the site is built, so that it needs no script to show them."""

import re

from latex2mathml.converter import convert


def on_page_markdown(markdown, **_):
    def as_mathml(match):
        return f"<div>{convert(match[1], display='block')}</div>"

    return re.sub(r"^\$\$\n(.+?)\n\$\$$", as_mathml, markdown, flags=re.DOTALL | re.MULTILINE)
