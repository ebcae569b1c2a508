"""Finds the notebooks that `gradschool check` was asked about."""

from pathlib import Path
from typing import NamedTuple

from gradschool.errors import UserError
from gradschool.grading.reading import Cell, NotALesson, identify, read_cells
from gradschool.lessons.catalog import Lesson, all_lessons
from gradschool.lessons.workspace import default_folder


class Found(NamedTuple):
    path: Path
    cells: list[Cell]
    lesson: Lesson


def find_notebooks(paths: list[Path]) -> tuple[list[Found], dict[Path, str]]:
    """Our notebooks among `paths`, and a message for each path that gave none."""
    lessons = all_lessons()
    found: list[Found] = []
    problems: dict[Path, str] = {}
    for path in paths or [default_folder() if default_folder().is_dir() else Path()]:
        before = len(found) + len(problems)
        for file in _notebooks_in(path) if path.is_dir() else [path]:
            try:
                cells = read_cells(file)
                found.append(Found(file, cells, identify(file, cells, lessons)))
            except UserError as error:
                # A folder may hold other notebooks too, but a damaged one may have been a lesson.
                if file == path or not isinstance(error, NotALesson):
                    problems[file] = str(error)
        if len(found) + len(problems) == before:
            problems[path] = (
                f"There is no gradschool notebook in {path.resolve()}. `gradschool start` makes them."
            )
    return found, problems


def _notebooks_in(folder: Path) -> list[Path]:
    files = sorted([*folder.glob("*.ipynb"), *folder.glob("*/*.ipynb")])
    return [
        file for file in files if not any(part.startswith(".") for part in file.relative_to(folder).parts)
    ]
