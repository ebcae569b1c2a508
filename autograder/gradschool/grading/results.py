"""Puts a program and its outputs together as the notebook that nbgrader scores and formgrader shows."""

import copy
import html
import re
from collections.abc import Mapping

from nbformat import NotebookNode, from_dict

from gradschool.card import mime_bundle
from gradschool.cells import Role, without_marker
from gradschool.grading.blueprint import Part
from gradschool.grading.outputs import errors_in, passed
from gradschool.grading.preprocessors import NOTES_CELL
from gradschool.grading.repair import Program, Step
from gradschool.verdict import MIME_TYPE, NOT_ATTEMPTED, NOT_RUN, PASSED, Verdict

Outputs = Mapping[Step, list[NotebookNode]]


def verdict_of(name: str, outputs: list[NotebookNode]) -> Verdict:
    """A test cell's verdict, also where it has none of its own: it was stopped, or is a plain `assert`."""
    verdict, errors = Verdict.among(outputs), errors_in(outputs)
    if verdict and not (verdict.passed and errors):
        return verdict
    if not errors:
        return Verdict(name, PASSED, "passes every test.")
    if errors[0].ename in ("Stopped", "Tampered"):
        return Verdict(name, NOT_RUN, f"its test was stopped: {errors[0].evalue}.")
    return Verdict(name, "raised", "its test does not pass.")


def outputs_of_tests(program: Program, outputs: Outputs) -> dict[Part, list[NotebookNode]]:
    """Each test's outputs, with the verdict put right where the fault lies with its answer cell."""
    found = {step.part: outputs[step] for step in program.steps if step.part and step.role == Role.TEST}
    for test, answer in program.blueprint.answer_of.items():
        verdict = Verdict.among(found[test])
        if verdict is None or answer is None or passed(found[test]):
            continue
        errors = [x for step in program.steps if step.part is answer for x in errors_in(outputs[step])]
        if answer not in program.answers:
            verdict = Verdict.untouched(test.name, verdict.taught)
        elif verdict.kind == NOT_ATTEMPTED and errors and errors[0].ename != "NotImplementedError":
            detail = f"{errors[0].ename}: {errors[0].evalue}"
            verdict = Verdict(test.name, "raised", "its answer cell does not run.", detail, verdict.taught)
        else:
            continue
        card = from_dict({"output_type": "display_data", "data": mime_bundle(verdict), "metadata": {}})
        found[test] = [card if MIME_TYPE in output.get("data", {}) else output for output in found[test]]
    return found


def as_inert_markdown(text: str) -> str:
    """Renders as exactly `text`: nothing in it is read as HTML, Markdown or TeX."""
    escaped = re.sub(r"[^\w .,]|_", lambda match: f"&#{ord(match[0])};", text)
    return f'<pre style="white-space: pre-wrap; word-break: normal">{escaped}</pre>'


def from_inert_markdown(source: str) -> str:
    return html.unescape(re.sub(r"</?pre[^>]*>", "", source))


def _cell(
    cell_type: str, source: str, cell_id: str, outputs: list[NotebookNode], **metadata: object
) -> NotebookNode:
    code = {"outputs": outputs, "execution_count": None} if cell_type == "code" else {}
    return from_dict({"cell_type": cell_type, "id": cell_id, "source": source, "metadata": metadata, **code})


def graded_notebook(program: Program, outputs: Outputs) -> NotebookNode:
    """The lesson's graded cells with the student's answers in them, then the rest of the student's code."""
    tests, cells = outputs_of_tests(program, outputs), []
    if remarks := [*program.flags, *program.notes]:
        cells.append(_cell("markdown", as_inert_markdown("\n".join(remarks)), NOTES_CELL, []))
    for part in program.blueprint.by_id.values():
        source = program.answers.get(part, part.cell.source)
        metadata = {"nbgrader": copy.deepcopy(part.cell.metadata.nbgrader)}
        if part in program.answers and not part.is_code:
            source = as_inert_markdown(without_marker(source))
        shown = tests.get(part) or [x for step in program.steps if step.part is part for x in outputs[step]]
        cells.append(_cell(part.cell.cell_type, source, f"cell-{len(cells)}", shown, **metadata))
    for step in program.steps:
        if step.part is None or (
            step.role == Role.ANSWER and step.source not in program.answers.get(step.part, step.source)
        ):
            cells.append(_cell("code", step.source, f"cell-{len(cells)}", outputs[step]))
    metadata = {key: program.blueprint.notebook.metadata.get(key, {}) for key in ("kernelspec", "gradschool")}
    metadata["language_info"] = {"name": "python"}
    return from_dict({"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5})
