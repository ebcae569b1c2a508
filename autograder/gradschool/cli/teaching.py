"""Commands for an instructor."""

from pathlib import Path
from typing import Annotated

import typer


def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")]) -> None:
    """Make a class folder: an nbgrader course with the lessons, ready to grade."""
    from gradschool.grading.classroom import create_class

    create_class(folder)
    print(
        f"Made a class in {folder}.\n"
        "  Hand out      release/LESSON/LESSON.ipynb\n"
        "  Put work in   submitted/STUDENT/LESSON/LESSON.ipynb\n"
        "  Then, there:  nbgrader autograde LESSON\n"
        "Keep source/ and gradebook.db to yourself: they hold the solutions and this class's hidden inputs."
    )
