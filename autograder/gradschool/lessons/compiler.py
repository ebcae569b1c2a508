"""Turns a lesson, written as a jupytext script, into an nbgrader master."""

import re
from collections.abc import Collection, Iterable
from itertools import count
from pathlib import Path
from typing import Any

from nbformat import NotebookNode, from_dict, v4

from gradschool import cells
from gradschool.cells import Marker, Role, marker_of
from gradschool.errors import UserError
from gradschool.lessons.numbering import prompt_heading, standing_cell
from gradschool.lessons.problem_set import POINTS, problem_cells
from gradschool.lessons.script import ANY_HEADING, HINT, ScriptCell, read_script
from gradschool.lessons.script_faults import faults_in
from gradschool.lessons.timing import with_times
from gradschool.logins import LOGIN_CELL
from gradschool.problems.prompts import MINUTES

PUBLIC_SEED = 0
_KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def _compile(
    name: str, script: list[ScriptCell], taken: Collection[str], **rules: bool
) -> list[NotebookNode]:
    if faults := faults_in(script, taken, **rules):
        raise UserError("\n".join(f"{name}, {fault}" for fault in faults))
    compiler = _Compiler(taken)
    for cell in script:
        compiler.add(cell.node)
    return compiler.cells


def compile_cells(script: Path, taken: Collection[str] = ()) -> list[NotebookNode]:
    """An instructor's own exercises. `taken` are the ids of the cells that these will join."""
    return _compile(script.name, read_script(script), taken, strict=False, whole=False)


def compile_problems(problems: Iterable[tuple[str, int]], taken: Collection[str]) -> list[NotebookNode]:
    """Generated exercises, each from a topic and a level."""
    compiler = _Compiler(taken)
    for topic, level in problems:
        compiler.add_problem(topic, level)
    return compiler.cells


def compile_lesson(script: Path, *, name: str = "", strict: bool = True) -> NotebookNode:
    """`strict` demands what the course's own lessons have: two hints, and a reason for each solution."""
    written, name = read_script(script), name or script.stem
    compiled = _compile(script.name, written, (), strict=strict, whole=True)
    heading = ANY_HEADING.match(compiled[0].source)
    assert heading
    minutes = written[0].node.metadata.get("minutes")
    if minutes is None:
        compiled, minutes = with_times(compiled)

    about = {
        "format": cells.NOTEBOOK_FORMAT,
        "lesson": name,
        "title": heading["title"],
        "minutes": minutes,
    }
    notebook = v4.new_notebook(
        cells=compiled,
        metadata=from_dict({"kernelspec": _KERNEL, "language_info": {"name": "python"}, "gradschool": about}),
    )
    notebook.cells.append(standing_cell(notebook, name))
    return notebook


def _nbgrader(grade_id: str, *, solution: bool = False, points: float | None = None) -> dict[str, Any]:
    flags = {"grade": points is not None, "solution": solution, "locked": not solution, "task": False}
    return {
        "grade_id": grade_id,
        "schema_version": 3,
        **flags,
        **({} if points is None else {"points": points}),
    }


class _Compiler:
    """For cells in which `faults_in` finds nothing."""

    def __init__(self, taken: Collection[str]) -> None:
        self.cells: list[NotebookNode] = []
        self._taken = set(taken)
        self._points = 0.0
        self._exercises = 0

    def add(self, cell: NotebookNode) -> None:
        marker = marker_of(cell.source)
        # The formatter's blank lines belong to the script, not to the cell.
        source = re.sub(r"\A(.*\n)\n+(?=def |class )|\n+(?=\n *### (?:END|BEGIN HIDDEN))", r"\1", cell.source)
        if "problem" in cell.metadata:
            self.add_problem(cell.metadata.problem, cell.metadata.get("level", 2))
        elif "exercise" in cell.metadata:
            self._prompt(source, cell.metadata)
        elif not marker or marker.role == Role.DEMO:
            self._append(cell.cell_type, source)
        elif marker.role == Role.SETUP:
            self._append("code", source, nbgrader=_nbgrader(marker.grade_id))
        elif marker.role == Role.TEST:
            self._test(source, marker)
        else:
            points = self._points if cell.cell_type == "markdown" else None
            grading = _nbgrader(marker.grade_id, solution=True, points=points)
            self._append(cell.cell_type, source, nbgrader=grading)

    def add_problem(self, topic: str, level: int) -> None:
        if LOGIN_CELL.grade_id not in self._taken:
            raise UserError("A generated problem needs a login cell above it, as in lesson 11.")
        name = next(f"{topic}_{n}" for n in count(1) if f"test-{topic}_{n}" not in self._taken)
        made = problem_cells(name, level)
        self._heading(name, made.title, made.prompt, POINTS[level], MINUTES[topic][level])
        self._append("code", made.demonstration, jupyter={"source_hidden": True})
        self._append("code", made.answer, nbgrader=_nbgrader(f"answer-{name}", solution=True))
        self._test(made.test, Marker(Role.TEST, name))

    def _append(self, cell_type: str, source: str, **metadata: Any) -> None:
        free = (name for number in count(len(self.cells)) if (name := f"cell-{number}") not in self._taken)
        cell_id = metadata["nbgrader"]["grade_id"] if "nbgrader" in metadata else next(free)
        self._taken.add(cell_id)
        new_cell = v4.new_code_cell if cell_type == "code" else v4.new_markdown_cell
        self.cells.append(new_cell(source, id=cell_id, metadata=from_dict(metadata)))

    def _prompt(self, source: str, about: NotebookNode) -> None:
        heading, _, body = source.partition("\n")
        body = HINT.sub(r"<details><summary>\1</summary>\n\n\2\n\n</details>", body.strip())
        self._heading(about.exercise, heading.removeprefix("### "), body, about.points, about.minutes)

    def _heading(self, exercise: str, title: str, body: str, points: float, minutes: int) -> None:
        self._exercises += 1
        self._points = points
        self._append(
            "markdown",
            f"{prompt_heading(self._exercises, title, points, minutes)}\n\n{body}",
            nbgrader=_nbgrader(f"prompt-{exercise}"),
            gradschool={"exercise": exercise, "title": title, "minutes": minutes},
        )

    def _test(self, source: str, marker: Marker) -> None:
        self._append(
            "code",
            cells.with_hidden_seed(source, PUBLIC_SEED),
            nbgrader=_nbgrader(marker.grade_id, points=self._points),
            # Lets Run All go on past an exercise that does not pass yet.
            tags=["raises-exception"],
            # Its diagnoses name the traps, which someone reading down the page should not meet first.
            jupyter={"source_hidden": True},
        )
