"""A self-contained page for each student. It is built from verdicts and marks, and holds no test."""

import json
import secrets
from collections.abc import Iterator
from dataclasses import dataclass

from markupsafe import Markup
from nbformat import NotebookNode, from_dict
from nbgrader import utils

from gradschool.card import mime_bundle
from gradschool.grading.blueprint import Blueprint
from gradschool.grading.classroom import Classroom
from gradschool.grading.gradebook import Entry
from gradschool.grading.outputs import picture_in
from gradschool.grading.pages import template
from gradschool.grading.records import write_whole
from gradschool.grading.results import from_inert_markdown, verdict_of
from gradschool.grading.standings import UNREADABLE, Standing


@dataclass(frozen=True)
class _Item:
    title: str
    score: float | None
    points: float
    answer: str
    card: Markup
    comment: str


def write_feedback(classroom: Classroom, standing: Standing) -> bool:
    """Returns whether there was anything to tell the student."""
    graded = classroom.path("autograded", standing.student, standing.lesson)
    folder = classroom.path("feedback", standing.student, standing.lesson)
    page, notebook = folder / f"{standing.lesson}.html", graded / f"{standing.lesson}.ipynb"
    if standing.entry and notebook.is_file():
        cells = from_dict(json.loads(notebook.read_bytes())).cells
        items = list(_items(classroom.blueprints[standing.lesson], cells, standing.entry))
    elif standing.status == UNREADABLE:
        items = []
    else:
        page.unlink(missing_ok=True)
        return False
    write_whole(page, template("feedback.html").render(standing=standing, items=items))
    # release_feedback stops at the first student who lacks these, as one who did not use the exchange does.
    for name, stand_in in (("timestamp.txt", ""), ("submission_secret.txt", secrets.token_hex())):
        write_whole(
            folder / name, (graded / name).read_text("utf-8") if (graded / name).is_file() else stand_in
        )
    return True


def _items(blueprint: Blueprint, cells: list[NotebookNode], entry: Entry) -> Iterator[_Item]:
    by_id = {cell.metadata.nbgrader.get("grade_id"): cell for cell in cells if "nbgrader" in cell.metadata}
    for part in (part for part in blueprint.parts if part.id in entry.marks):
        answer = blueprint.answer_of.get(part) or part
        text = (
            "".join(by_id[answer.id].source) if answer.id in by_id and utils.is_solution(answer.cell) else ""
        )
        card = ""
        if part in blueprint.answer_of and part.id in by_id:
            outputs = by_id[part.id].outputs
            verdict = verdict_of(part.name, outputs)
            shown = mime_bundle(verdict.for_a_class(), "" if verdict.hidden else picture_in(outputs))
            card = str(shown["text/html"])
        yield _Item(
            blueprint.titles.get(part.name, part.name),
            entry.marks[part.id].score,
            part.cell.metadata.nbgrader.points,
            "" if text == answer.cell.source else text if answer.is_code else from_inert_markdown(text),
            Markup(card),
            entry.comments.get(answer.id, ""),
        )
