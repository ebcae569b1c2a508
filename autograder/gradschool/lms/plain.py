"""No LMS: a folder or a file for each student, and a list of their ids."""

import re
from collections.abc import Collection

from gradschool.errors import UserError
from gradschool.lms.formats import FileOwner, Roster, StudentRow
from gradschool.lms.people import Person
from gradschool.lms.sheets import Row, Sheet

_WORK = re.compile(r"(?P<name>.*?)(?: \(\d+\))?\.(?:ipynb(?:\.\w+)?|zip|tar|tar\.gz|tgz)", re.IGNORECASE)
ID_HEADINGS = ("student_id", "student id", "id", "username", "login", "student", "email", "name")
_WRAPPERS = ("submitted", "submissions")
_LOGIN_HEADINGS = ("login", "username", "email")
_SUMMARY = re.compile(
    r"(?:(?:grand|class|sub) ?)?(?:totals?|totale|totaal|summe|gesamt|average|median|count|итого|合计|合計)"
    r"(?:[ :(].*)?|points possible|#.*|\d+ students?",
    re.IGNORECASE,
)
# These are also people's names, so they need another sign too.
_STATISTIC = re.compile(r"(?:sum|mean|avg|min(?:imum)?|max(?:imum)?|std|stdev)[.:]?", re.IGNORECASE)


def claim(parts: tuple[str, ...], lesson: str, lessons: Collection[str]) -> FileOwner | None:
    """From `STUDENT/...`, `STUDENT.ipynb`, `STUDENT_LESSON.ipynb` or `STUDENT.zip`."""
    name, *inner = parts
    if not inner:
        if not (match := _WORK.fullmatch(name)):
            return None
        name, inner = match["name"], [name]
    elif len(inner) > 1 and inner[0] == lesson:
        del inner[0]
    name = name.replace(lesson, "").strip(" _-.")
    return FileOwner(Person(name), tuple(inner)) if name and name not in lessons else None


def other_lesson(parts: tuple[str, ...], lesson: str, lessons: Collection[str]) -> str | None:
    """The lesson that `STUDENT_LESSON.ipynb` or `STUDENT/LESSON/...` names, if it is not this one."""
    names = "/".join(parts[:2] if len(parts) > 2 else parts[:1])
    return None if lesson in names else next((x for x in lessons if x in names), None)


def is_download(paths: list[tuple[str, ...]], lesson: str, lessons: Collection[str]) -> bool:
    """Whether a zip holds several students' work, and not one's."""
    work = [parts for parts in paths if _WORK.fullmatch(parts[-1])]
    depth = wrapper_depth(work, lesson, lessons, "")
    claims = [claim(parts[depth:], lesson, lessons) for parts in work]
    return all(claims) and len({x.person for x in claims if x}) > 1


def wrapper_depth(paths: list[tuple[str, ...]], lesson: str, lessons: Collection[str], download: str) -> int:
    """How many of the leading folders only wrap the class's work, and are not one student's."""
    if not paths or len({parts[0] for parts in paths}) > 1 or min(map(len, paths)) < 2:
        return 0
    inside = [parts[1:] for parts in paths]
    if deeper := wrapper_depth(inside, lesson, lessons, download):
        return 1 + deeper
    claims = [claim(parts, lesson, lessons) for parts in inside if _WORK.fullmatch(parts[-1])]
    if not claims or not all(claims):
        return 0
    named_so = paths[0][0].casefold() in (*_WRAPPERS, download.casefold(), lesson)
    return int(named_so or len({x.person for x in claims if x}) > 1)


def roster(sheet: Sheet) -> Roster:
    """A table with a column of ids, or one id to a line."""
    head = next((row for row in sheet.rows[:10] if row.find(*ID_HEADINGS) is not None), None)
    if head is None and any(any(row.cells[1:]) for row in sheet.rows):
        raise UserError(f"{sheet.path} is not a roster. Give its column of ids the heading student_id.")
    column, first = (head.find(*ID_HEADINGS), sheet.rows.index(head) + 1) if head else (0, 0)
    rows = [row for row in sheet.rows[first:] if any(map(str.isalnum, row[column]))]
    skipped = [row for row in rows if (head and row.cells == head.cells) or _SUMMARY.fullmatch(row[column])]
    students = [row for row in rows if row not in skipped]
    while len(students) > 1 and _sums_up(students[-1], students[:-1], column or 0):
        skipped.append(students.pop())
    if not students:
        raise UserError(f"{sheet.path} lists no students.")
    columns = [*(head.find(x) for x in _LOGIN_HEADINGS), column] if head else [column]
    people = [Person(x[column], logins=tuple(x[i] for i in columns)) for x in students]
    return Roster(
        [StudentRow(person, x, x[column]) for person, x in zip(people, students, strict=True)],
        [x[column] for x in skipped],
    )


def _sums_up(last: Row, others: list[Row], column: int) -> bool:
    """In any language: a word where the others have an id, a figure, and nothing where they have text."""
    rest = [i for i in range(len(others[0].raw)) if i != column]
    wordy = [i for i in rest if all(any(map(str.isalpha, row[i])) for row in others)]
    if any(map(str.isdigit, last[column])) or any(any(map(str.isalpha, last[i])) for i in wordy):
        return False
    has_figure = any(any(map(str.isdigit, last[i])) for i in rest)
    ids_have_digits = all(
        any(map(str.isdigit, row[column])) for row in others if not _STATISTIC.fullmatch(row[column])
    )
    is_statistic = bool(_STATISTIC.fullmatch(last[column]))
    return (
        has_figure
        and (ids_have_digits or is_statistic)
        and (bool(wordy) or (ids_have_digits and is_statistic))
    )
