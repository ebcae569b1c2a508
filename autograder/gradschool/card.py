"""A verdict as the learner sees it."""

import html
import re
from collections.abc import Sequence

from gradschool.verdict import MIME_TYPE, Verdict

_COLOURS = {"✓": "#2e9e5b", "○": "#8a8f98", "◐": "#c98a00", "✗": "#d9534f"}


def inline_html(text: str) -> str:
    """Escapes `text`, and sets what stands between backticks as code."""
    return re.sub(r"`([^`\n]+)`", r"<code>\1</code>", html.escape(text))


def card_html(mark: str, body: str) -> str:
    # MathJax would otherwise typeset whatever lies between two dollar signs in a learner's text.
    return (
        f'<div class="gradschool-card tex2jax_ignore mathjax_ignore" style="border-left: 4px solid '
        f'{_COLOURS[mark]}; padding: 4px 12px; margin: 4px 0; line-height: 1.6">{body}</div>'
    )


def _line_html(line: str) -> str:
    """An indented line is one of a program, and is set so that it can be told from prose and copied."""
    if line.startswith("    "):
        style = "white-space: pre-wrap; font-family: monospace; padding-left: 2em"
        return f'<div style="{style}">{html.escape(line[4:])}</div>'
    return f'<div style="white-space: pre-wrap">{inline_html(line)}</div>'


def link_html(text: str, address: str) -> str:
    return f'<a href="{html.escape(address)}">{inline_html(text)}</a>'


def list_bundle(mark: str, title: str, lines: Sequence[str]) -> dict[str, str]:
    body = f"<div><b>{inline_html(title)}</b></div>" + "".join(f"<div>{inline_html(x)}</div>" for x in lines)
    return {"text/plain": "\n".join([title, *lines]), "text/html": card_html(mark, body)}


def markdown_bundle(text: str) -> dict[str, str]:
    return dict.fromkeys(["text/markdown", "text/plain"], text)


def solution_html(passed: bool, worked: str, yours: str = "", why: str = "") -> str:
    """Folded. After a pass, the learner's own code is beside it."""
    summary = "Compare with the worked solution" if passed else "Show the worked solution"
    columns = _code_html("Yours", yours) * bool(passed and yours) + _code_html("The worked solution", worked)
    reason = f"<div><b>Why:</b> {inline_html(why)}</div>" * bool(why)
    return (
        f'<details><summary style="cursor: pointer">{summary}</summary>'
        f'<div style="display: flex; flex-wrap: wrap; gap: 0 2em">{columns}</div>{reason}</details>'
    )


def _code_html(title: str, code: str) -> str:
    style = "margin: 2px 0 8px; padding: 6px 10px; background: #8882; white-space: pre; overflow-x: auto"
    return f'<div style="min-width: 0"><b>{title}</b><pre style="{style}">{html.escape(code)}</pre></div>'


def verdict_html(
    verdict: Verdict, picture_html: str = "", *, section: str = "", solution_html: str = ""
) -> str:
    """`section` is the address of the section that teaches it, where the reader can follow one."""
    headline = inline_html(f"{verdict.mark} {verdict.exercise}: {verdict.message}")
    parts = [f"<div><b>{headline}</b></div>"]
    parts += map(_line_html, verdict.explanation())
    parts.append(picture_html)
    if pointer := verdict.pointer():
        parts.append(f"<div><i>{link_html(pointer, section) if section else inline_html(pointer)}</i></div>")
    return card_html(verdict.mark, "".join([*parts, solution_html]))


def mime_bundle(verdict: Verdict, picture_html: str = "", **options: str) -> dict[str, object]:
    return {
        MIME_TYPE: verdict.to_json(),
        "text/plain": str(verdict),
        "text/html": verdict_html(verdict, picture_html, **options),
    }
