"""Markdown with mathematics, as HTML in which nothing can run, load or leave its place."""

import html
from collections.abc import Callable
from typing import Any
from xml.etree.ElementTree import tostring

from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from markupsafe import Markup
from mdit_py_plugins.dollarmath import dollarmath_plugin

# TeX can also ask for links, styles and sizes.
_ATTRIBUTES = {"display", "displaystyle", "mathvariant", "stretchy", "fence", "form", "accent", "columnalign"}
_ATTRIBUTES |= {"linethickness", "movablelimits"}


def _mathml(tex: str, as_block: bool) -> str:
    """Browsers draw it themselves, so no script or font has to be fetched."""
    try:
        formula = convert_to_element(tex, display="block" if as_block else "inline")
    except Exception:
        return f"<code>{html.escape(tex)}</code>"
    for element in formula.iter():
        spacing = {"width": "0.25em"} if element.tag == "mspace" else {}
        element.attrib = {name: x for name, x in element.attrib.items() if name in _ATTRIBUTES} | spacing
        # The converter leaves character references in the text.
        element.text = html.unescape(element.text or "")
    return tostring(formula, encoding="unicode")


def _tex(tex: str, as_block: bool) -> str:
    dollars = "$$" if as_block else "$"
    return dollars + " ".join(tex.replace("<", r"\lt ").replace(">", r"\gt ").split()) + dollars


def _renderer(formula: Callable[[str, bool], str]) -> Callable[[str], Markup]:
    def render_formula(tex: str, options: dict[str, Any]) -> str:
        return formula(tex, options["display_mode"])

    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable("table").disable("image")
    options = {"allow_labels": False, "allow_space": False, "allow_digits": False, "double_inline": True}
    dollarmath_plugin(parser, renderer=render_formula, **options)  # type: ignore[arg-type]
    return lambda text: Markup(parser.render(text))


for_a_page = _renderer(_mathml)
# Jupyter draws the formulas, and would strip MathML.
for_a_notebook = _renderer(_tex)
