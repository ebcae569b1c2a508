"""Sets a class's due dates, late penalties and extensions."""

import difflib
from datetime import datetime, timedelta

from gradschool.errors import UserError
from gradschool.grading.classroom import Classroom
from gradschool.grading.gradebook import LessonBook
from gradschool.grading.lateness import deadline, shown, zone
from gradschool.grading.ledger import Ledger


def _due(classroom: Classroom, lesson: str) -> datetime | None:
    with classroom.gradebook() as book:
        return LessonBook(book, classroom, lesson).due


def _require_due(classroom: Classroom, lesson: str) -> None:
    if _due(classroom, lesson) is None:
        raise UserError(f"{lesson} has no due date. Set one first: gradschool due {lesson} 2027-01-15")


def set_due(
    classroom: Classroom, lesson: str, when: str | None, percent_a_day: float | None, timezone: str | None
) -> None:
    """Whatever is None stays as it is."""
    ledger = Ledger.read(classroom.root)
    ledger.timezone = timezone or ledger.timezone
    zone(ledger.timezone)
    if when is not None:
        due = None if when.lower() == "none" else deadline(when, ledger.timezone)
        with classroom.gradebook() as book:
            book.update_or_create_assignment(lesson, duedate=due)
    elif percent_a_day:
        _require_due(classroom, lesson)
    if percent_a_day is not None:
        ledger.lessons[lesson].percent_a_day = percent_a_day
    ledger.write(classroom.root)


def grant_extension(classroom: Classroom, lesson: str, student: str, days: float) -> None:
    _require_due(classroom, lesson)
    known = classroom.known_students()
    if student not in known:
        near = [x for x in known if student.casefold() in x.casefold()] or difflib.get_close_matches(
            student, known
        )
        advice = f"Did you mean {' or '.join(near[:3])}?" if near else "Add them with `gradschool roster`."
        raise UserError(f"The class has no student {student!r}. {advice}")
    ledger = Ledger.read(classroom.root)
    ledger.lessons[lesson].extensions[student] = 24 * days
    ledger.write(classroom.root)


def describe(classroom: Classroom, lesson: str) -> str:
    ledger, due = Ledger.read(classroom.root), _due(classroom, lesson)
    if due is None:
        return f"{lesson} has no due date."
    own = ledger.lessons[lesson]
    lines = [f"{lesson} is due {shown(due, ledger.timezone)}."]
    if own.percent_a_day:
        lines.append(f"Each day begun after that costs {own.percent_a_day:g}% of its points.")
    lines += [
        f"{student} has until {shown(due + timedelta(hours=hours), ledger.timezone)}."
        for student, hours in own.extensions.items()
        if hours
    ]
    return "\n  ".join(lines)
