"""Puts a program and its outputs together as the notebook that nbgrader scores and formgrader shows."""

import copy
import html
import re

from nbformat import NotebookNode, from_dict

from gradschool.cells import Role, without_marker
from gradschool.problems.problem_sets import statements_for
from gradschool.sandbox.verdicts import ProgramOutputs, outputs_of_tests
from gradschool.submission.program import Program

# The id of the cell that tells the marker what was repaired.
NOTES_CELL = "gradschool-notes"


def as_inert_markdown(text: str) -> str:
    """Renders as exactly `text`: nothing in it is read as HTML, Markdown or TeX."""
    escaped = re.sub(r"[^\w .,]|_", lambda match: f"&#{ord(match[0])};", text)
    return f'<pre style="white-space: pre-wrap; word-break: normal">{escaped}</pre>'


def from_inert_markdown(source: str) -> str:
    return html.unescape(re.sub(r"</?pre[^>]*>|<img [^>]*>", "", source))


def pictures_in(source: str) -> list[str]:
    """Of a written answer in a graded notebook. No text of the student's can look like one there."""
    return re.findall(r"<img [^>]*>", source)


def _picture(png: str) -> str:
    return f'<img src="data:image/png;base64,{png}" alt="A picture from the answer" style="max-width: 100%">'


def _cell(
    cell_type: str, source: str, cell_id: str, outputs: list[NotebookNode], **metadata: object
) -> NotebookNode:
    code = {"outputs": outputs, "execution_count": None} if cell_type == "code" else {}
    return from_dict({"cell_type": cell_type, "id": cell_id, "source": source, "metadata": metadata, **code})


def graded_notebook(program: Program, outputs: ProgramOutputs) -> NotebookNode:
    """The lesson's graded cells with the student's answers in them, then the rest of their code and files."""
    tests, cells = outputs_of_tests(program, outputs), []
    if remarks := [*program.holds, *program.flags, *program.notes]:
        cells.append(_cell("markdown", as_inert_markdown("\n".join(remarks)), NOTES_CELL, []))
    problems = statements_for(program.master.sources, program.login)
    for master_cell in program.master.by_id.values():
        if master_cell.role == Role.ANSWER and master_cell.name in problems:
            cells.append(_cell("markdown", problems[master_cell.name], f"cell-{len(cells)}", []))
        source = program.answers.get(master_cell, master_cell.node.source)
        metadata = {"nbgrader": copy.deepcopy(master_cell.node.metadata.nbgrader)}
        if master_cell in program.answers and not master_cell.is_code:
            source = as_inert_markdown(without_marker(source))
            source += "".join(map(_picture, program.pictures.get(master_cell, ())))
        shown = tests.get(master_cell) or [
            x for step in program.steps if step.master_cell is master_cell for x in outputs[step]
        ]
        cells.append(_cell(master_cell.node.cell_type, source, f"cell-{len(cells)}", shown, **metadata))
    for step in program.steps:
        if step.master_cell is None or (
            step.role == Role.ANSWER and step.source not in program.answers.get(step.master_cell, step.source)
        ):
            cells.append(_cell("code", step.source, f"cell-{len(cells)}", outputs[step]))
    helpers = program.helper_files()
    for name, text in helpers.items():
        cells.append(_cell("code", f"# The student's file {name!r}\n{text}", f"cell-{len(cells)}", []))
    if others := [name for name in program.folder.own if name not in helpers]:
        listed = as_inert_markdown(f"Also handed in: {', '.join(others)}")
        cells.append(_cell("markdown", listed, f"cell-{len(cells)}", []))
    metadata = {key: program.master.notebook.metadata.get(key, {}) for key in ("kernelspec", "gradschool")}
    metadata["language_info"] = {"name": "python"}
    return from_dict({"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5})
