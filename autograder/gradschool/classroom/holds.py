"""A person's decision that work which was held back, or marked in an earlier version, is in order."""

from dataclasses import replace

from gradschool.classroom.deadlines import require_student
from gradschool.classroom.folder import Classroom
from gradschool.classroom.grading_record import read_record, write_record
from gradschool.classroom.results import StoredResult
from gradschool.classroom.student_status import folder_of
from gradschool.errors import UserError


def clear(classroom: Classroom, lesson: str, student: str) -> None:
    """It holds for the work as it was graded, and not for a resubmission."""
    require_student(classroom, student)
    folder = folder_of(classroom, lesson, student)
    with classroom.changing(lesson) as state:
        result = StoredResult(classroom, folder, lesson)
        record = result.record()
        if not record or not (record.holds or record.outdated):
            raise UserError(f"There is nothing to clear for {student} in {lesson}.")
        state.cleared[folder] = record.work
        write_record(result.folder, replace(record, outdated={}))


def is_held(classroom: Classroom, lesson: str, student: str) -> bool:
    record = read_record(classroom.path("autograded", student, lesson))
    return bool(
        record and record.holds and classroom.state().lessons[lesson].cleared.get(student) != record.work
    )
