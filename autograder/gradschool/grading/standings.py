"""Where each student stands in a lesson. The summary, the feedback and the export all read this."""

from dataclasses import dataclass, field

from nbgrader import utils

from gradschool.cells import Role
from gradschool.grading.classroom import Classroom
from gradschool.grading.gradebook import Entry, LessonBook
from gradschool.grading.ledger import Ledger, Receipt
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


def standings(classroom: Classroom, lesson: str) -> list[Standing]:
    """One for everyone the class knows of, with late penalties as they are now."""
    blueprint, digest = classroom.blueprints[lesson], classroom.lesson_digest(lesson)
    graded = [part.cell for part in blueprint.parts if utils.is_grade(part.cell) or utils.is_task(part.cell)]
    most = sum(cell.metadata.nbgrader.points for cell in graded)
    with classroom.gradebook() as book:
        lesson_book = LessonBook(book, classroom, lesson)
        lesson_book.apply_late_policy()
        entries = lesson_book.entries()
    ledger = Ledger.read(classroom.root).lessons[lesson]

    def standing(student: str) -> Standing:
        submission, entry = classroom.submission(student, lesson), entries.get(student)
        record = Record.read(classroom.path("autograded", student, lesson)) or Record()
        # Scores stay valid if the files are archived away, or came from nbgrader's own command.
        stale = (
            record.work and submission.files and (record.work, record.lesson) != (submission.digest(), digest)
        )
        receipt = ledger.receipts.get(student, Receipt(""))
        if record.unreadable and not stale:
            return Standing(student, lesson, UNREADABLE, most, flags=[record.unreadable, *receipt.problems])
        if entry is None or stale:
            if not _has_work(submission):
                return Standing(student, lesson, MISSING, most, flags=submission.strays())
            return Standing(student, lesson, NEEDS_MARKING, most, flags=[_NOT_GRADED])
        # Not nbgrader's needs_manual_grade, which a regrade sets again on marked work.
        status = NEEDS_MARKING if any(mark.score is None for mark in entry.marks.values()) else GRADED
        auto = sum(entry.marks[x.id].auto or 0 for x in blueprint.having(Role.TEST) if x.id in entry.marks)
        flags, notes = record.flags + receipt.problems, list(record.notes)
        if entry.late_penalty:
            notes.append(f"Late: {entry.late_penalty:g} points off.")
        elif receipt.late:
            notes.append("Canvas marks it late.")
        if ledger.percent_a_day and not entry.timestamp and (receipt.late or not receipt.upload):
            flags.append("It has no submission time, so no late penalty was applied.")
        return Standing(student, lesson, status, most, entry, auto, flags, notes)

    return [standing(student) for student in classroom.known_students()]


def _has_work(submission: Submission) -> bool:
    try:
        return submission.program() is not None
    except Unreadable:
        return True
