"""Reads a notebook as people really save it, and works out which lesson it is."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gradschool.cells import Marker, Role, marker_of
from gradschool.errors import UserError
from gradschool.lessons.catalog import Lesson

MOST_MEGABYTES = 100
_ROLES = {role.name.lower(): role for role in Role}


class NotALesson(UserError):
    """A sound notebook that is none of ours."""


@dataclass(frozen=True)
class Cell:
    is_code: bool
    source: str
    marker: Marker | None


def read_cells(path: Path) -> list[Cell]:
    try:
        if path.stat().st_size > MOST_MEGABYTES * 2**20:
            raise UserError(f"{path} is over {MOST_MEGABYTES} MB. Clear its outputs and save it again.")
        data = path.read_bytes()
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from None
    if not data.strip():
        raise UserError(f"{path} is empty, so it is not a gradschool notebook.")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    try:
        return [_cell(cell) for cell in json.loads(text, strict=False)["cells"]]
    except (ValueError, RecursionError):
        cause = "it is cut short or damaged" if text.lstrip().startswith("{") else "it is not an .ipynb file"
    except (KeyError, TypeError, AttributeError):
        cause = "it is JSON, but has no notebook cells"
    raise UserError(f"{path} is not a gradschool notebook: {cause}.")


def _cell(cell: dict[str, Any]) -> Cell:
    source = "".join(cell.get("source") or "").replace("\r\n", "\n")
    marker = marker_of(source)
    grade_id = ((cell.get("metadata") or {}).get("nbgrader") or {}).get("grade_id") or ""
    role, _, name = grade_id.partition("-")
    if role in _ROLES:
        marker = Marker(_ROLES[role], name)
    return Cell(cell.get("cell_type") == "code", source, marker)


def identify(path: Path, cells: list[Cell], lessons: list[Lesson]) -> Lesson:
    """By the names of its exercises, so that neither the file's name nor its metadata matters."""
    names = {
        cell.marker.name for cell in cells if cell.marker and cell.marker.role in (Role.ANSWER, Role.TEST)
    }

    def shared(lesson: Lesson) -> int:
        return len(names & {exercise.name for exercise in lesson.exercises})

    best = max(lessons, key=shared)
    if not shared(best):
        raise NotALesson(f"{path} is not a gradschool notebook: it holds none of the course's exercises.")
    return best
