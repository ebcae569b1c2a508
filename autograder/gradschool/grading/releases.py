"""Has nbgrader make release/ from source/."""

import copy
import io
import logging
from pathlib import Path

from nbgrader.converters import GenerateAssignment, NbGraderException
from nbgrader.coursedir import CourseDirectory
from traitlets.config import Config

from gradschool.errors import UserError
from gradschool.grading.classroom import Classroom
from gradschool.grading.config import configure, silent_log
from gradschool.grading.gradebook import LessonBook


def generate_releases(root: Path, *, record: bool) -> None:
    """With `record`, the lessons are entered in the gradebook too."""
    config = Config()
    configure(config, root)
    _generate(config, "*", record=record)


def update_release(classroom: Classroom, lesson: str) -> None:
    """Brings a class's gradebook and release/ up to date with its source/."""
    with classroom.gradebook() as book:
        LessonBook(book, classroom, lesson).follow_master()
    config = copy.deepcopy(classroom.config)
    config.GenerateAssignment.force = True
    _generate(config, lesson, record=False)


def _generate(config: Config, lessons: str, *, record: bool) -> None:
    config.CourseDirectory.assignment_id = lessons
    if not record:
        config.GenerateAssignment.no_database = True
        config.SaveCells.enabled = False

    complaints = io.StringIO()
    log = silent_log()
    log.addHandler(logging.StreamHandler(complaints))
    try:
        GenerateAssignment(CourseDirectory(config=config), config=config, log=log).start()
    except NbGraderException:
        raise UserError(f"nbgrader could not make the student version:\n{complaints.getvalue()}") from None
