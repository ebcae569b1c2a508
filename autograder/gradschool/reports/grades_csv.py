"""The grades as a csv file."""

from collections.abc import Iterator, Mapping, Sequence

from gradschool.classroom.student_status import GRADED, MISSING, NEEDS_MARKING, StudentStatus
from gradschool.reports.csv_tables import Value, as_csv
from gradschool.submission.master import MasterNotebook
from gradschool.text import printable

COLUMNS = ["student_id", "assignment", "auto_score", "score", "max_score", "status", "notes"]
_TOTAL_COLUMNS = ["total", "max_total", "percent", "status", "notes"]
# By lesson.
Statuses = Mapping[str, Sequence[StudentStatus]]


def is_export(first_line: bytes) -> bool:
    return b"auto_score" in first_line or b"max_total" in first_line


def by_lesson(statuses: Statuses) -> str:
    """A row for each student and lesson."""
    rows: list[list[Value]] = [list(COLUMNS)]
    for x in (status for lesson in statuses.values() for status in lesson):
        notes = printable(" ".join(x.flags + x.notes))
        rows.append([printable(x.student), x.lesson, x.auto_score, x.score, x.max_score, x.status, notes])
    return as_csv(rows)


def by_student(statuses: Statuses, masters: Mapping[str, MasterNotebook], *, exercises: bool) -> str:
    """A row for each student, with their total."""

    def lesson_cells(lesson: str, x: StudentStatus | None) -> Iterator[tuple[str, Value]]:
        if exercises:
            entry = x.entry if x and not x.held else None
            for cell in masters[lesson].graded:
                yield f"{lesson}/{cell.name}", entry.marks[cell.id].score if entry else None
            yield f"{lesson} late penalty", entry.late_penalty if entry else None
        yield lesson, x.score if x else None

    found = {lesson: {x.student: x for x in rows} for lesson, rows in statuses.items()}
    most = sum(masters[lesson].points for lesson in statuses)
    headings = [heading for lesson in statuses for heading, _ in lesson_cells(lesson, None)]
    table: list[list[Value]] = [["student_id", *headings, *_TOTAL_COLUMNS]]
    for student in sorted(set().union(*found.values())):
        own = {lesson: rows.get(student) for lesson, rows in found.items()}
        cells = [value for lesson, x in own.items() for _, value in lesson_cells(lesson, x)]
        table.append([printable(student), *cells, *_total(own, most)])
    return as_csv(table)


def _total(own: Mapping[str, StudentStatus | None], most: float) -> list[Value]:
    """Missing work counts as 0. Work that has no final score leaves the total empty."""
    notes, scores = [], []
    for lesson, x in own.items():
        status = x.status if x else MISSING
        scores.append(x.score if x and status != MISSING else 0)
        remarks = [f"{status.replace('_', ' ')}."] * (status != GRADED) + (x.flags if x else [])
        notes += [" ".join([f"{lesson}:", *remarks])] * bool(remarks)
    total = None if None in scores else sum(filter(None, scores))
    percent = round(100 * total / most, 2) if total is not None and most else None
    return [total, most, percent, NEEDS_MARKING if total is None else GRADED, printable(" ".join(notes))]
