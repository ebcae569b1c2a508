"""Has nbgrader make release/ from source/."""

import io
import logging
from pathlib import Path

from nbgrader.converters import GenerateAssignment, NbGraderException
from nbgrader.coursedir import CourseDirectory
from traitlets.config import Config

from gradschool.errors import UserError
from gradschool.grading.config import configure


def silent_log() -> logging.Logger:
    log = logging.Logger("nbgrader", logging.ERROR)
    log.addHandler(logging.NullHandler())
    return log


def generate_releases(root: Path, *, record: bool) -> None:
    """With `record`, the lessons are entered in the gradebook too."""
    config = Config()
    configure(config, root)
    config.CourseDirectory.assignment_id = "*"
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
