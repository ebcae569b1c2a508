"""Reads a jupytext script into cells that know their lines."""

import re
from dataclasses import dataclass
from pathlib import Path

from nbformat import NotebookNode

from gradschool.errors import UserError
from gradschool.text import as_text

HINT = re.compile(r"^(Hint(?: \d+)?): (.+?)(?=\n\n|\nHint(?: \d+)?: |\n===|\Z)", re.MULTILINE | re.DOTALL)
NUMBERED_HEADING = re.compile(r"# (?P<number>\d+) · (?P<title>.+)")
# An instructor's own lesson needs no number, and no sign that their keyboard lacks.
ANY_HEADING = re.compile(r"# (?:(?P<number>\d+) ?[·.:-] )?(?P<title>.+)")
_CELL_START = re.compile(r"\s*# ?%%(?:\s|$)")


@dataclass(frozen=True)
class ScriptCell:
    node: NotebookNode
    number: int
    # Of its `# %%`, and of its first line of text.
    start: int
    line: int


def read_script(script: Path) -> list[ScriptCell]:
    import jupytext

    data = script.read_bytes()
    text = as_text(data).replace("\r\n", "\n")
    if script.suffix == ".ipynb":
        raise UserError(
            f"{script.name} is a notebook. Make a script of it: jupytext --to py:percent {script.name}"
        )
    if "\ufffd" in text and "\ufffd".encode() not in data:
        line = text.partition("\ufffd")[0].count("\n") + 1
        raise UserError(f"{script.name}, line {line}: this is not UTF-8. Save the file as UTF-8.")
    try:
        nodes = jupytext.reads(text, fmt="py:percent").cells
    except Exception as error:
        raise UserError(f"{script.name} is no script with `# %%` cells: {error}") from None
    lines, found, done = text.split("\n"), [], 0
    for number, node in enumerate(nodes, start=1):
        own = node.source.split("\n") if node.source else []
        starts = (i for i in range(done, len(lines)) if _CELL_START.match(lines[i]))
        start = next(starts, done)
        # Text at the top of the file is a cell with no `# %%`.
        if number == 1 and own and any(x.strip() and x.endswith(own[0]) for x in lines[:start]):
            start = -1
        found.append(ScriptCell(node, number, max(start + 1, 1), start + 2))
        done = start + 1 + len(own)
    return found
