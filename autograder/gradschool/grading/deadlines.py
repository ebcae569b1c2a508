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


def change_zone(
    classroom: Classroom, ledger: Ledger, timezone: str | None, *, new_due: str = "", new_times: str = ""
) -> list[str]:
    """Returns what was read in the old zone. `new_due` and `new_times` name a lesson about to get those."""
    before, ledger.timezone = ledger.timezone, timezone or ledger.timezone
    zone(ledger.timezone)
    if ledger.timezone == before:
        return []
    left = []
    for lesson in classroom.blueprints:
        due = _due(classroom, lesson) if lesson != new_due else None
        if due and shown(due, before) != (now := shown(due, ledger.timezone)):
            left.append(f"{lesson} is due {now}. If that is wrong, set it again.")
        if lesson != new_times and any(x.time for x in ledger.lessons[lesson].receipts.values()):
            left.append(f"The submission times of {lesson}. If Moodle's are in the new zone, collect again.")
    return left


def set_due(
    classroom: Classroom, lesson: str, when: str | None, percent_a_day: float | None, timezone: str | None
) -> list[str]:
    """Whatever is None stays as it is. Returns what `change_zone` does."""
    ledger = Ledger.read(classroom.root)
    in_old_zone = change_zone(classroom, ledger, timezone, new_due=lesson if when else "")
    if when is not None:
        due = None if when.lower() == "none" else deadline(when, ledger.timezone)
        with classroom.gradebook() as book:
            book.update_or_create_assignment(lesson, duedate=due)
    elif percent_a_day:
        _require_due(classroom, lesson)
    if percent_a_day is not None:
        ledger.lessons[lesson].percent_a_day = percent_a_day
    ledger.write(classroom.root)
    return in_old_zone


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
