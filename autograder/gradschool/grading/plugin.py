"""Puts the repairs and the sandbox behind `nbgrader autograde`, and formgrader's Autograde button."""

from typing import Any

from nbformat import NotebookNode
from nbgrader.preprocessors import Execute, NbGraderPreprocessor
from traitlets import Bool

from gradschool.grading import limits
from gradschool.grading.blueprint import Blueprint
from gradschool.grading.classroom import Classroom
from gradschool.grading.execution import Execution
from gradschool.grading.gradebook import LessonBook
from gradschool.grading.reading import parse, read_file
from gradschool.grading.records import Record
from gradschool.grading.repair import repair
from gradschool.grading.results import graded_notebook
from gradschool.grading.workers import Workers


class RepairAndRun(NbGraderPreprocessor):
    sandbox = Bool(True, help="Whether to confine students' code. False is `grade --no-sandbox`.").tag(
        config=True
    )

    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        lesson, student, name = (resources["nbgrader"][key] for key in ("assignment", "student", "notebook"))
        classroom = Classroom(self.parent.parent.coursedir)
        submission = classroom.submission(student, lesson)
        if name == lesson:
            with classroom.gradebook() as book:
                lesson_book = LessonBook(book, classroom, lesson)
                lesson_book.follow_master()
                lesson_book.grant_extensions()
            program = submission.program()
        else:
            # An assignment of the instructor's own, which may have several notebooks.
            cells = parse(name, read_file(submission.folder / lesson / f"{name}.ipynb"))
            program = repair(cells, Blueprint(classroom.path("source", ".", lesson) / f"{name}.ipynb"))
        assert program is not None

        seconds = Execute(parent=self).timeout or limits.SECONDS_PER_CELL
        with Workers("cpu", classroom.secrets() if self.sandbox else None) as workers:
            outputs = Execution(
                program, workers, seconds, submission.modules() | classroom.lesson_files(lesson)
            ).run()
        for remark in program.flags + program.notes:
            self.log.warning("%s", remark)
        Record(notes=program.notes, flags=program.flags).write(classroom.path("autograded", student, lesson))
        return graded_notebook(program, outputs), resources
