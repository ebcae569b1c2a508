"""Who gave a mark that came from a sheet. nbgrader has no column for it, so the gradebook gets a table."""

from dataclasses import dataclass

from nbgrader import api
from sqlalchemy import Column, Float, MetaData, String, Table, Text, delete, insert, inspect, select

_TABLE = Table(
    "gradschool_marker",
    MetaData(),
    Column("lesson", String(128), primary_key=True),
    Column("student", String(128), primary_key=True),
    Column("grade_id", String(128), primary_key=True),
    Column("mark", Float),
    Column("comment", Text),
    Column("marker", Text),
)


@dataclass(frozen=True)
class Marking:
    """What a person gave one exercise."""

    mark: float | None = None
    comment: str = ""
    # None unless it came from a sheet, and has not been changed in formgrader since.
    marker: str | None = None


def read_markings(book: api.Gradebook, lesson: str) -> dict[tuple[str, str], Marking]:
    """As they were imported, by student and `grade_id`."""
    if not inspect(book.db.connection()).has_table(_TABLE.name):
        return {}
    rows = book.db.execute(select(_TABLE).filter_by(lesson=lesson))
    return {(x.student, x.grade_id): Marking(x.mark, x.comment, x.marker) for x in rows}


def write_marking(book: api.Gradebook, lesson: str, student: str, grade_id: str, marking: Marking) -> None:
    """The caller commits."""
    _TABLE.create(book.db.connection(), checkfirst=True)
    key = {"lesson": lesson, "student": student, "grade_id": grade_id}
    book.db.execute(delete(_TABLE).filter_by(**key))
    book.db.execute(insert(_TABLE), [{**key, **vars(marking)}])
