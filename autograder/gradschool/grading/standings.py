"""Where each student stands in a lesson. The summary, the feedback and the export all read this."""

from dataclasses import dataclass, field

from nbgrader import api, utils
from sqlalchemy import select

from gradschool.cells import Role
from gradschool.grading.classroom import Classroom
from gradschool.grading.gradebook import Entry, LessonBook
from gradschool.grading.reading import Unreadable
from gradschool.grading.records import Record
from gradschool.grading.submissions import Submission

GRADED, NEEDS_MARKING, UNREADABLE, MISSING = "graded", "needs_marking", "unreadable", "missing"
_NOT_GRADED = "Not graded in its present state. Run `gradschool grade`."


@dataclass(frozen=True)
class Standing:
    student: str
    lesson: str
    status: str
    max_score: float
    # None where the work has no scores that can be trusted.
    entry: Entry | None = None
    auto_score: float | None = None
    flags: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def score(self) -> float | None:
        if self.entry is None or self.status != GRADED:
            return None
        return sum(mark.score or 0 for mark in self.entry.marks.values()) - self.entry.late_penalty


def standings(classroom: Classroom, book: api.Gradebook, lesson: str) -> list[Standing]:
    """One for everyone who has a folder in submitted/ or is in the gradebook."""
    blueprint, digest = classroom.blueprints[lesson], classroom.lesson_digest(lesson)
    graded = [part.cell for part in blueprint.parts if utils.is_grade(part.cell) or utils.is_task(part.cell)]
    most = sum(cell.metadata.nbgrader.points for cell in graded)
    entries = LessonBook(book, classroom, lesson).entries()

    def standing(student: str) -> Standing:
        submission, entry = classroom.submission(student, lesson), entries.get(student)
        record = Record.read(classroom.path("autograded", student, lesson)) or Record()
        # Scores stay valid if the files are archived away, or came from nbgrader's own command.
        stale = (
            record.work and submission.files and (record.work, record.lesson) != (submission.digest(), digest)
        )
        if record.unreadable and not stale:
            return Standing(student, lesson, UNREADABLE, most, flags=[record.unreadable])
        if entry is None or stale:
            if not _has_work(submission):
                return Standing(student, lesson, MISSING, most, flags=submission.strays())
            return Standing(student, lesson, NEEDS_MARKING, most, flags=[_NOT_GRADED])
        # Not nbgrader's needs_manual_grade, which a regrade sets again on marked work.
        status = NEEDS_MARKING if any(mark.score is None for mark in entry.marks.values()) else GRADED
        auto = sum(entry.marks[x.id].auto or 0 for x in blueprint.having(Role.TEST) if x.id in entry.marks)
        late = [f"Late: {entry.late_penalty:g} points off."] if entry.late_penalty else []
        return Standing(student, lesson, status, most, entry, auto, record.flags, record.notes + late)

    students = {*classroom.students(), *book.db.scalars(select(api.Student.id))}
    return [standing(student) for student in sorted(students)]


def _has_work(submission: Submission) -> bool:
    try:
        return submission.program() is not None
    except Unreadable:
        return True
