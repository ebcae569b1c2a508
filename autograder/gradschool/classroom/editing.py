"""An instructor's changes to their class's copy of the lessons."""

import copy
import shutil
import tempfile
from collections.abc import Collection
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from gradschool.classroom.building import private_seed, replace_master
from gradschool.classroom.folder import Classroom
from gradschool.classroom.gradebook import LessonGradebook
from gradschool.errors import UserError
from gradschool.files import unused_path
from gradschool.lessons import compiler
from gradschool.lessons.catalog import exercises_of, match_exercise
from gradschool.lessons.mentions import update_mentions
from gradschool.lessons.numbering import renumber
from gradschool.lessons.problem_set import give_seed
from gradschool.lessons.removal import Pruner, Removal, sections_pointed_to
from gradschool.lessons.script import NUMBERED_HEADING, read_script
from gradschool.lessons.timing import update_times
from gradschool.logins import class_value_in
from gradschool.problems.problem_sets import levels_in
from gradschool.sandbox.runners import LocalRunner, failing_in_master
from gradschool.sandbox.worker_pool import WorkerPool
from gradschool.submission.master import MasterNotebook

_CLOSING = ("## The rule\n", "## Where you stand")
_PART = (
    "**This is one part of a longer lesson.** Its opening and its summary cover the whole lesson, "
    "and the text may mention parts that are not here."
)


def _grade_id(cell: NotebookNode) -> str:
    return cell.metadata.get("nbgrader", {}).get("grade_id", "")


def _names(notebook: NotebookNode) -> list[str]:
    return [x.name for x in exercises_of(notebook)]


class MasterEditor:
    """Nothing is written until `save`."""

    def __init__(self, classroom: Classroom, lesson: str) -> None:
        self._classroom, self._lesson = classroom, lesson
        self.notebook = nbformat.read(classroom.master_path(lesson), as_version=4)
        self._before = copy.deepcopy(self.notebook)

    def graded_cells(self) -> dict[str, NotebookNode]:
        """By the exercise's name. Those made in nbgrader's panel are among them."""
        by_id = {_grade_id(cell): cell for cell in self.notebook.cells}
        return {x.name: by_id[x.id] for x in self._classroom.masters[self._lesson].graded}

    def name_of(self, wanted: str) -> str:
        return match_exercise(wanted, list(self.graded_cells()), self._lesson)

    def set_points(self, exercise: str, points: float) -> None:
        self.graded_cells()[exercise].metadata.nbgrader.points = int(points) if points % 1 == 0 else points

    def add(self, script: Path) -> list[str]:
        """Returns the new exercises' names."""
        if any(NUMBERED_HEADING.match(x.node.source) for x in read_script(script)[:1]):
            raise UserError(
                f"{script} is a whole lesson, and the class has {self._lesson} already.\n"
                f"Nothing was changed. Give it a name of its own: gradschool add NN_name {script}"
            )
        self._require_ungraded("added")
        added = compiler.compile_cells(script, self._ids())
        if not (names := [x.metadata.gradschool.exercise for x in added if "gradschool" in x.metadata]):
            raise UserError(f"{script} holds no exercise. course/authoring.md shows how to write one.")
        # So that `remove` can tell these cells from the teaching of the section that they join.
        for cell in takewhile(lambda x: "gradschool" not in x.metadata, added):
            cell.metadata.gradschool = {"serves": names}
        self._insert(added)
        return names

    def add_problems(self, problems: list[tuple[str, int]], *, replace: bool) -> list[str]:
        """Generated ones, each from a topic and a level. Returns their names."""
        self._require_ungraded("added")
        if class_value_in(cell.source for cell in self.notebook.cells) is None:
            raise UserError(f"{self._lesson} is no problem set. Generated problems go into lesson 11.")
        if replace:
            present = levels_in(cell.source for cell in self.notebook.cells)
            self.notebook.cells = Pruner(self.notebook, self._lesson).without(present).cells
        self._insert(added := compiler.compile_problems(problems, self._ids()))
        return list(levels_in(cell.source for cell in added))

    def _ids(self) -> set[str]:
        return {_grade_id(cell) or cell.get("id") for cell in self.notebook.cells}

    def _insert(self, added: list[NotebookNode]) -> None:
        """Before the written answer, or else before the lesson's closing cells."""
        give_seed(added, private_seed(self._classroom))
        cells = self.notebook.cells
        written = [f"prompt-{x.name}" for x in exercises_of(self.notebook) if x.written]
        closing = (i for i, x in enumerate(cells) if _grade_id(x) in written or x.source.startswith(_CLOSING))
        place = next(closing, len(cells) - (cells[-1].get("id") == "standing"))
        cells[place:place] = added

    def keep_a_copy(self) -> Path:
        """Of the master as it is on disk."""
        kept = unused_path(self._classroom.root / "dropped" / f"{self._lesson}-before-removal")
        shutil.copytree(self._classroom.path("source", ".", self._lesson), kept)
        return kept

    def remove(self, exercises: Collection[str], *, keep_sitting: int | None = None) -> Removal:
        self._require_ungraded("removed")
        if foreign := [x for x in exercises if x not in _names(self.notebook)]:
            raise UserError(f"`{foreign[0]}` was made in nbgrader's panel. Delete its cells there.")
        pruner = Pruner(self.notebook, self._lesson)
        others = [x for name, x in self._classroom.masters.items() if name != self._lesson]
        pointed_to = sections_pointed_to(self._lesson, (text for x in others for text in x.sources))
        if keep_sitting is None:
            removal = pruner.without(exercises, pointed_to)
        else:
            removal = pruner.only_sitting(keep_sitting, exercises)
            removal.cells[0].source += f"\n\n{_PART}" * (_PART not in removal.cells[0].source)
            self.notebook.metadata.setdefault("gradschool", NotebookNode()).update(one_sitting=True)
        if not any("points" in x.metadata.get("nbgrader", {}) for x in removal.cells):
            raise UserError(
                f"No exercise would be left, so nothing was changed. To take the whole lesson out: "
                f"gradschool drop {self._lesson}"
            )
        self.notebook.cells = removal.cells
        lost = [x for x in sorted(pointed_to) if f"## {x}" in removal.others]
        notes = [f"Another lesson's tests send students to “{x}”, which is gone" for x in lost]
        return replace(removal, doubts=removal.doubts + notes)

    def update_text(self) -> tuple[list[str], list[str]]:
        """After `add` or `remove`: the times, and sentences that name an exercise. See `update_mentions`."""
        # The numbers in a cell that has just been added are its author's.
        old = {cell.get("id") for cell in self._before.cells}
        cells = [cell for cell in self.notebook.cells if cell.get("id") in old]
        mentions = update_mentions(cells, _names(self._before), _names(self.notebook))
        update_times(self.notebook, self._before.cells)
        return mentions

    def _require_ungraded(self, done: str) -> None:
        with self._classroom.gradebook() as book:
            graded = len(LessonGradebook(book, self._classroom, self._lesson).entries())
        if graded:
            raise UserError(
                f"No exercise can be {done} now: {graded} submissions of {self._lesson} have been graded. "
                "Students answered the lesson as it was, and nbgrader's gradebook cannot change its cells.\n"
                "To discount an exercise, set its points to 0."
            )

    def require_sound(self, exercises: list[str]) -> None:
        require_sound(self._classroom, self._lesson, self.notebook, exercises)

    def save(self) -> None:
        """Also brings the prompts, the last cell, release/ and the gradebook into line."""
        renumber(self.notebook, self._lesson)
        replace_master(self._classroom, self._lesson, self.notebook)


def require_sound(
    classroom: Classroom, lesson: str, notebook: NotebookNode, exercises: Collection[str]
) -> None:
    with tempfile.TemporaryDirectory() as scratch, WorkerPool("cpu", None) as workers:
        draft = Path(scratch, f"{lesson}.ipynb")
        nbformat.write(notebook, draft)
        files = classroom.lesson_files(lesson)
        verdicts = failing_in_master(draft, MasterNotebook(draft), LocalRunner(workers), files)
    if failures := [str(verdict) for verdict in verdicts if verdict.exercise in exercises]:
        raise UserError("\n".join(["Nothing was added: the solution fails its own test.", *failures]))


def drop_lesson(classroom: Classroom, lesson: str) -> Path:
    """Moves it out of the way, and returns where. Submissions and grades stay."""
    kept = unused_path(classroom.root / "dropped" / lesson)
    kept.parent.mkdir(exist_ok=True)
    shutil.move(classroom.path("source", ".", lesson), kept)
    if (release := classroom.path("release", ".", lesson)).exists():
        shutil.move(release, unused_path(kept.with_name(f"{lesson}-release")))
    with classroom.gradebook(write=True) as book:
        if lesson in [x.name for x in book.assignments if not x.num_submissions and not x.duedate]:
            book.remove_assignment(lesson)
    return kept
