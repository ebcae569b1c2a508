"""Sets a class's due dates, late penalties and extensions."""

import difflib
from datetime import datetime

from gradschool.classroom.class_state import ClassState
from gradschool.classroom.folder import Classroom
from gradschool.classroom.gradebook import LessonGradebook
from gradschool.classroom.lateness import deadline, shown, zone
from gradschool.classroom.penalties import Penalties
from gradschool.errors import UserError


def _due(classroom: Classroom, lesson: str) -> datetime | None:
    with classroom.gradebook() as book:
        return LessonGradebook(book, classroom, lesson).due


def _no_due_date(lesson: str) -> UserError:
    return UserError(f"{lesson} has no due date. Set one first: gradschool due {lesson} 2027-01-15")


def change_zone(
    classroom: Classroom, state: ClassState, timezone: str | None, *, new_due: str = "", new_times: str = ""
) -> list[str]:
    """Returns what was read in the old zone. `new_due` and `new_times` name a lesson about to get those."""
    before, state.timezone = state.timezone, timezone or state.timezone
    zone(state.timezone)
    if state.timezone == before:
        return []
    left = []
    for lesson in classroom.masters:
        due = _due(classroom, lesson) if lesson != new_due else None
        if due and shown(due, before) != (now := shown(due, state.timezone)):
            left.append(f"{lesson} is due {now}. If that is wrong, set it again.")
        if lesson != new_times and any(x.time for x in state.lessons[lesson].receipts.values()):
            left.append(f"The submission times of {lesson}. If Moodle's are in the new zone, collect again.")
    return left


def set_due(
    classroom: Classroom, lesson: str, when: str | None, percent_a_day: float | None, timezone: str | None
) -> list[str]:
    """Whatever is None stays as it is. Returns what `change_zone` does."""
    state = classroom.state()
    in_old_zone = change_zone(classroom, state, timezone, new_due=lesson if when else "")
    due = deadline(when, state.timezone) if when and when.lower() != "none" else None
    with classroom.gradebook(write=True) as book:
        lesson_book = LessonGradebook(book, classroom, lesson)
        lesson_book.follow_master()
        penalties = Penalties(classroom, lesson_book, lesson)
        if (lost := penalties.why_lost()) and (when is None or (due and percent_a_day is None)):
            raise UserError(lost)
        if when is None and percent_a_day and not lesson_book.due:
            raise _no_due_date(lesson)
        classroom.save_state(state)
        if when is not None:
            lesson_book.set_due(due)
        if percent_a_day is not None:
            penalties.policy.percent_a_day = percent_a_day
        penalties.store(changed=when is not None or percent_a_day is not None)
    return in_old_zone


def grant_extension(classroom: Classroom, lesson: str, student: str, days: float) -> None:
    if _due(classroom, lesson) is None:
        raise _no_due_date(lesson)
    require_student(classroom, student)
    with classroom.gradebook(write=True) as book:
        penalties = Penalties(classroom, LessonGradebook(book, classroom, lesson), lesson)
        if lost := penalties.why_lost():
            raise UserError(lost)
        penalties.extend(student, 24 * days)
        penalties.store(changed=True)


def require_student(classroom: Classroom, student: str) -> None:
    if student not in (known := classroom.known_students()):
        raise unknown_student(student, known)


def unknown_student(student: str, known: list[str]) -> UserError:
    near = [x for x in known if student and student.casefold() in x.casefold()]
    near = near or difflib.get_close_matches(student, known)
    advice = (
        f"Did you mean {' or '.join(near[:3])}?"
        if near
        else "If they belong in it, add them with `gradschool roster`."
    )
    return UserError(f"The class has no student {student!r}. {advice}")


def describe(classroom: Classroom, lesson: str) -> list[str]:
    zone_name = classroom.state().timezone
    with classroom.gradebook() as book:
        lesson_book = LessonGradebook(book, classroom, lesson)
        penalties, due = Penalties(classroom, lesson_book, lesson), lesson_book.due
        lost = list(filter(None, [penalties.why_lost()]))
    if due is None:
        return [f"{lesson} has no due date.", *lost]
    lines = [f"{lesson} is due {shown(due, zone_name)}."]
    if percent := penalties.policy.percent_a_day:
        lines.append(f"Each day begun after that costs {percent:g}% of its points.")
    for student in sorted({*penalties.policy.waiting, *penalties.entries}):
        if extension := penalties.extension(student):
            lines.append(f"{student} has until {shown(due + extension, zone_name)}.")
    return lines + lost
