"""The built lessons, in a checkout or where the wheel installed them."""

import difflib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from gradschool.cells import Marker, Role, marker_of
from gradschool.environment import all_course_roots
from gradschool.errors import UserError


@dataclass(frozen=True)
class Exercise:
    name: str
    title: str
    points: float
    minutes: int
    written: bool


@dataclass(frozen=True)
class Lesson:
    name: str
    # The folder that holds source/ and release/.
    root: Path

    def path(self, stage: str) -> Path:
        return self.root / stage / self.name / f"{self.name}.ipynb"

    @cached_property
    def master(self) -> NotebookNode:
        return nbformat.read(self.path("source"), as_version=4)

    @cached_property
    def release(self) -> NotebookNode:
        return nbformat.read(self.path("release"), as_version=4)

    @property
    def title(self) -> str:
        return self.master.metadata.gradschool.title

    @property
    def minutes(self) -> int:
        return self.master.metadata.gradschool.minutes

    @cached_property
    def exercises(self) -> list[Exercise]:
        return exercises_of(self.master)

    def cell(self, role: Role, name: str) -> NotebookNode:
        return next(cell for cell in self.master.cells if marker_of(cell.source) == Marker(role, name))

    def exercise(self, wanted: str) -> Exercise:
        by_name = {exercise.name: exercise for exercise in self.exercises}
        return by_name[match_exercise(wanted, list(by_name), self.name)]


def match_exercise(wanted: str, names: list[str], lesson: str) -> str:
    """By name, or by its number in the lesson."""
    for number, name in enumerate(names, start=1):
        if wanted == name or wanted.lstrip("0") == str(number):
            return name
    listed = ", ".join(f"{number} {name}" for number, name in enumerate(names, start=1))
    raise UserError(f"{lesson} has no exercise {wanted!r}. It has: {listed}.")


def exercises_of(master: NotebookNode) -> list[Exercise]:
    graded = {
        marker.name: cell
        for cell in master.cells
        if cell.metadata.get("nbgrader", {}).get("grade") and (marker := marker_of(cell.source))
    }
    prompts = [
        cell.metadata.gradschool for cell in master.cells if "exercise" in cell.metadata.get("gradschool", {})
    ]
    return [
        Exercise(p.exercise, p.title, cell.metadata.nbgrader.points, p.minutes, cell.cell_type == "markdown")
        for p in prompts
        if p.exercise in graded
        for cell in [graded[p.exercise]]
    ]


def course_root() -> Path:
    if not all_course_roots():
        raise UserError("The lessons are missing from this installation. Install gradschool again.")
    return all_course_roots()[0]


def all_lessons() -> list[Lesson]:
    root = course_root()
    lessons = [Lesson(folder.name, root) for folder in sorted(root.glob("source/*"))]
    return [lesson for lesson in lessons if lesson.path("source").is_file()]


def lessons_matching(wanted: str, names: list[str]) -> list[str]:
    """By folder name or number: `02_indexing`, `02` or `2`."""
    named = [name for name in names if wanted.rstrip("/") == name]
    return named or [name for name in names if wanted.zfill(2) == name.partition("_")[0]]


def match_lesson(wanted: str, names: list[str]) -> str:
    if not (found := lessons_matching(wanted, names)):
        raise UserError(f"There is no lesson {wanted!r}. The lessons are: {', '.join(names)}.")
    if len(found) > 1:
        raise UserError(f"{wanted!r} could be {' or '.join(found)}. Give the whole name.")
    return found[0]


def find_lesson(wanted: str) -> Lesson:
    return Lesson(match_lesson(wanted, [lesson.name for lesson in all_lessons()]), course_root())


def lesson_with(exercise: str, lessons: list[Lesson]) -> Lesson | None:
    """None for a lesson's name or number."""
    if exercise[:1].isdigit() or exercise in [lesson.name for lesson in lessons]:
        return None
    owners = {x.name: lesson for lesson in lessons for x in lesson.exercises}
    if exercise not in owners:
        close = difflib.get_close_matches(exercise, [*owners, *{x.name for x in owners.values()}])
        advice = (
            f"Did you mean {' or '.join(close)}?"
            if close
            else "Name a lesson by its number to see all of its solutions."
        )
        raise UserError(f"There is no lesson or exercise {exercise!r}. {advice}")
    return owners[exercise]
