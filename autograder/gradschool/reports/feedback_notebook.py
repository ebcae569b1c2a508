"""Feedback as a notebook, or as text: Canvas gives it the name of the file that the student uploaded."""

import json
import re
from collections.abc import Iterator

from gradschool.card import verdict_html
from gradschool.classroom.graded_notebook import as_inert_markdown
from gradschool.reports.feedback import Feedback, Item
from gradschool.reports.markdown import for_a_notebook
from gradschool.text import printable


def _inert(tag: str, text: str) -> str:
    escaped = re.sub(r"[^\w .,]|_", lambda match: f"&#{ord(match[0])};", text)
    return f'<{tag} class="tex2jax_ignore mathjax_ignore">{escaped}</{tag}>'


def _one_block(markup: str) -> str:
    """A blank line would end it, and what follows would be read as Markdown."""
    return "<div>" + str(markup).strip().replace("\n", "&#10;") + "</div>"


def _blocks(item: Item) -> Iterator[str]:
    yield _inert("h2", f"{item.title}: {item.score}")
    yield item.question
    yield from (_inert("p", x) for x in item.remarks)
    if item.verdict:
        yield _one_block(verdict_html(item.verdict, "".join(item.pictures)).replace("$", "&#36;"))
    if item.answer and (item.is_written or not item.has_full_points):
        yield "**Your answer**"
        yield as_inert_markdown(item.answer) + "".join(item.pictures) * item.is_written
    if item.comment:
        yield _inert("b", item.comment_heading)
        yield f"<blockquote>{_one_block(for_a_notebook(item.comment))}</blockquote>"


def as_notebook(feedback: Feedback) -> str:
    """It has only Markdown cells, so it shows without a kernel, and without being trusted."""
    opening = [
        _inert("h1", feedback.title),
        f"**{feedback.headline}**",
        *(_inert("p", x) for x in feedback.remarks),
    ]
    sources = ["\n\n".join(filter(None, blocks)) for blocks in [opening, *map(_blocks, feedback.items)]]
    cells = [
        {"cell_type": "markdown", "id": f"feedback-{number}", "metadata": {}, "source": source}
        for number, source in enumerate(sources)
    ]
    # Without a kernel's name, Jupyter asks for one before it shows the notebook.
    metadata = {"kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"}}
    return json.dumps({"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}, indent=1)


def as_text(feedback: Feedback) -> str:
    """Each line is a comment, since the file may be named like a script."""
    parts = [feedback.title, feedback.headline, *feedback.remarks]
    for x in feedback.items:
        parts += [f"== {x.title}: {x.score}", x.question, *x.remarks, str(x.verdict or "")]
        parts += [f"Your answer:\n{x.answer}"] * bool(x.answer and (x.is_written or not x.has_full_points))
        parts += [f"{x.comment_heading}\n{x.comment}"] * bool(x.comment)
    lines = "\n\n".join(filter(None, parts)).expandtabs(4).splitlines()
    return "".join(f"# {printable(line)}".rstrip() + "\n" for line in lines)
