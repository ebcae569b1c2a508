"""Where each student stands in a lesson. The summary, the feedback and the export all read this."""

import shlex
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from gradschool.cells import Role
from gradschool.classroom.class_state import Receipt
from gradschool.classroom.folder import Classroom
from gradschool.classroom.gradebook import GradebookEntry, LessonGradebook
from gradschool.classroom.grading_record import GradingRecord, OutdatedMark, changed_since_marked
from gradschool.classroom.lateness import Lateness
from gradschool.classroom.login_checks import login_flags
from gradschool.classroom.penalties import Penalties
from gradschool.classroom.results import StoredResult, agrees_with
from gradschool.errors import DamagedFile
from gradschool.submission.student_files import Submission

GRADED, NEEDS_MARKING, UNREADABLE, MISSING = "graded", "needs_marking", "unreadable", "missing"
_NOT_GRADED = "Not graded in its present state. Run `gradschool grade`."


@dataclass(frozen=True)
class StudentStatus:
    student: str
    lesson: str
    # Whose folder the work is in: theirs, or their team's.
    folder: str
    max_score: float
    status: str = MISSING
    # None where the work has no scores that can be trusted.
    entry: GradebookEntry | None = None
    auto_score: float | None = None
    flags: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Its scores wait for a person's decision.
    held: bool = False
    # The digest of the work that was graded.
    work: str = ""
    # In a problem set.
    login: str = ""
    lateness: Lateness | None = None
    # The `grade_id`s whose marks were given for an earlier answer.
    outdated: list[str] = field(default_factory=list)
    # The others who get this grade.
    partners: list[str] = field(default_factory=list)

    @property
    def score(self) -> float | None:
        return self.entry.score - self.entry.late_penalty if self.entry and self.status == GRADED else None


def student_statuses(classroom: Classroom, lesson: str) -> list[StudentStatus]:
    """One for everyone the class knows of, with late penalties as they are now. Nothing is written."""
    state = classroom.state()
    # A partner who handed in nothing is not in a gradebook that was lost and made again.
    students = sorted(
        {*classroom.known_students(), *(x for pair in state.lessons[lesson].pairs for x in pair)}
    )
    with classroom.gradebook() as book:
        reader = _StatusReader(classroom, LessonGradebook(book, classroom, lesson), lesson, students)
        found = {student: reader.status_of(student) for student in students}
    for folder, flags in login_flags(state, lesson, {name: x.login for name, x in found.items()}).items():
        found[folder] = replace(found[folder], flags=found[folder].flags + flags)
    for team, members in state.lessons[lesson].teams.items():
        if members and (shared := found.pop(team, None)):
            for member in members:
                also_alone = member in found and found[member].status != MISSING
                flags = (
                    shared.flags
                    + [f"Their own folder has work too. The grade is that of {team}."] * also_alone
                )
                notes = [f"Handed in by {team}.", *shared.notes]
                partners = [x for x in members if x != member]
                found[member] = replace(shared, student=member, flags=flags, notes=notes, partners=partners)
    for pair in state.lessons[lesson].pairs:
        found |= _shared_by_pair(classroom, [found[x] for x in pair])
    teams = state.teams
    return [x for student, x in sorted(found.items()) if student not in teams or x.status != MISSING]


def folder_of(classroom: Classroom, lesson: str, student: str) -> str:
    """Where the work that counts for them is."""
    return next((x.folder for x in student_statuses(classroom, lesson) if x.student == student), student)


def _shared_by_pair(classroom: Classroom, members: list[StudentStatus]) -> dict[str, StudentStatus]:
    """The work of the first named who has any counts. Of equal copies, one that was marked does."""

    def answers(x: StudentStatus) -> object:
        with suppress(DamagedFile):
            result = StoredResult(classroom, x.folder, x.lesson)
            return result.fingerprints(result.cells(x.work)) if x.entry and not x.held else x.folder
        return x.folder

    def was_marked(x: StudentStatus) -> bool:
        return bool(x.entry and any(mark.manual is not None for mark in x.entry.marks.values()))

    handed_in = sorted((x for x in members if x.status != MISSING), key=lambda x: x.status == UNREADABLE)
    if not handed_in:
        return {}
    copies = [x for x in handed_in if x is handed_in[0] or answers(x) == answers(handed_in[0])]
    counted = max(copies, key=was_marked)
    flags = [
        f"{x.folder} handed in other work, which does not count. The grade is that of {counted.folder}."
        for x in handed_in
        if x not in copies
    ]
    flags += [
        f"{x.folder} handed in the same answers with other marks or another late penalty. "
        f"The grade is that of {counted.folder}."
        for x in copies
        if x.entry and counted.entry
        if x.entry.late_penalty != counted.entry.late_penalty or (was_marked(x) and x.score != counted.score)
    ]
    names = [x.student for x in members]
    notes = [f"Handed in by {counted.folder}, for {' and '.join(names)}.", *counted.notes]
    shared = replace(counted, flags=counted.flags + flags, notes=notes)
    return {name: replace(shared, student=name, partners=[x for x in names if x != name]) for name in names}


class _StatusReader:
    def __init__(self, classroom: Classroom, book: LessonGradebook, lesson: str, students: list[str]) -> None:
        self._classroom, self._lesson, self._master = classroom, lesson, classroom.masters[lesson]
        self._state, self._digest = classroom.state().lessons[lesson], classroom.lesson_digest(lesson)
        self._penalties = Penalties(classroom, book, lesson)
        self._lost_policy, self._same_points = self._penalties.why_lost(), book.has_masters_points()
        self._with_a_trace = {
            *classroom.with_files_for(lesson, students),
            *self._penalties.entries,
            *self._state.receipts,
        }

    @cached_property
    def _is_archived(self) -> bool:
        """Scores stay valid when all of a lesson's submissions are moved away at the end of term."""
        folders = (self._classroom.path("submitted", x, self._lesson) for x in self._classroom.students())
        return not any(folder.exists() for folder in folders)

    def status_of(self, student: str) -> StudentStatus:
        blank = StudentStatus(student, self._lesson, student, self._master.points)
        if student not in self._with_a_trace:
            return blank
        submission, entry = (
            self._classroom.submission(student, self._lesson),
            self._penalties.entries.get(student),
        )
        receipt = self._state.receipts.get(student, Receipt(""))
        if not receipt.placed:
            flag = "`gradschool collect` was cut short. Run it again, on the latest download."
            return replace(blank, status=NEEDS_MARKING, flags=[flag])
        try:
            record = StoredResult(self._classroom, student, self._lesson).record()
        except DamagedFile as error:
            return replace(blank, status=NEEDS_MARKING, flags=[str(error)])
        same_work = bool(record and record.work and record.work == submission.digest(record.origin))
        if (
            record
            and record.unreadable
            and (not record.work or (same_work and record.lesson == self._digest))
        ):
            return replace(blank, status=UNREADABLE, flags=[record.unreadable, *receipt.problems])
        if not same_work and not submission.has_work():
            return self._without_work(blank, submission, record, entry)
        if not (record and entry and same_work and self._still_holds(record, entry)):
            return replace(blank, status=NEEDS_MARKING, flags=[_NOT_GRADED])
        return self._scored(blank, record, entry)

    def _still_holds(self, record: GradingRecord, entry: GradebookEntry) -> bool:
        same_lesson = record.lesson == self._digest and self._same_points
        return same_lesson and not record.unreadable and agrees_with(record, entry)

    def _without_work(
        self,
        blank: StudentStatus,
        submission: Submission,
        record: GradingRecord | None,
        entry: GradebookEntry | None,
    ) -> StudentStatus:
        if entry is None:
            return replace(blank, flags=submission.unplaced_files())
        gone = "The files that were graded are no longer in submitted/."
        if (
            record
            and self._is_archived
            and self._still_holds(replace(record, lesson=record.lesson or self._digest), entry)
        ):
            return self._scored(blank, replace(record, flags=[*record.flags, gone]), entry)
        return replace(blank, flags=[f"{gone} Put them back to have a score."])

    def _scored(self, blank: StudentStatus, record: GradingRecord, entry: GradebookEntry) -> StudentStatus:
        student, tests = blank.student, [x for x in self._master.having(Role.TEST) if x.id in entry.marks]
        receipt = self._state.receipts.get(student, Receipt(""))
        entry = replace(entry, late_penalty=self._penalties.of(student))
        # A person who has marked every test by hand has decided too.
        decided = self._state.cleared.get(student) == record.work or all(
            entry.marks[x.id].manual is not None for x in tests
        )
        holds = [] if decided else list(record.holds)
        if holds:
            command = f"gradschool grade {self._lesson} --clear {shlex.quote(student)}"
            holds.append(f"The grade is held back. Read the code in formgrader, and then run `{command}`.")
        holds += [self._lost_policy] * bool(self._lost_policy and entry.timestamp)
        waiting = self._typed_in_the_lms(entry) if receipt.typed else []
        # Until the mark changes too, or a person clears it.
        outdated = {
            name: x
            for name, x in record.outdated.items()
            if name in entry.marks and entry.marks[name].manual == x.mark
        }
        flags = [
            *holds,
            *record.flags,
            *self._outdated_flags(outdated),
            *self._doubtful_marks(entry),
            *waiting,
            *receipt.problems,
        ]
        notes = [*record.notes, *(f"Cleared by a person: {x}" for x in record.holds if decided)]
        notes += [
            f"`{x.name}` has a hand mark of {mark.manual:g}, below its test's {mark.auto:g}."
            for x in tests
            if (mark := entry.marks[x.id]).manual is not None and mark.auto and mark.manual < mark.auto
        ]
        if entry.late_penalty:
            notes.append(f"Late: {entry.late_penalty:g} points off.")
        elif receipt.late:
            notes.append("Canvas marks it late.")
        if self._penalties.apply and not entry.timestamp and (receipt.late or not receipt.upload):
            flags.append("It has no submission time, so no late penalty was applied.")
        # Not nbgrader's needs_manual_grade, which a regrade sets again on marked work.
        unmarked = any(mark.score is None for mark in entry.marks.values())
        return replace(
            blank,
            status=NEEDS_MARKING if holds or waiting or unmarked else GRADED,
            entry=entry,
            auto_score=sum(entry.marks[x.id].auto or 0 for x in tests),
            flags=flags + self._penalties.doubts(student),
            notes=notes,
            held=bool(holds),
            work=record.work,
            login=record.login,
            outdated=list(outdated),
            lateness=self._penalties.lateness(student),
        )

    def _outdated_flags(self, outdated: dict[str, OutdatedMark]) -> list[str]:
        return [
            changed_since_marked(name)
            if x.seen
            else f"The answer that `{self._master.by_id[name].name}` was marked for is lost. The mark stays."
            for name, x in outdated.items()
        ]

    def _doubtful_marks(self, entry: GradebookEntry) -> list[str]:
        flags = []
        for cell, mark in ((x, entry.marks[x.id]) for x in self._master.graded):
            if mark.manual is not None and not 0 <= mark.manual <= cell.points:
                flags.append(f"`{cell.name}` has a mark of {mark.manual:g}, but is worth {cell.points:g}.")
            if cell.name in self._state.unsound and mark.manual is None and mark.auto == 0 and cell.points:
                flags.append(f"The lesson's own solution fails `{cell.name}` too.")
        return flags

    def _typed_in_the_lms(self, entry: GradebookEntry) -> list[str]:
        written = [x for x in self._master.graded if x.role == Role.ANSWER and not x.is_code]
        return [
            f"`{x.name}` is blank, but the student typed text into the LMS. Read that, and give a mark."
            for x in written
            if (entry.marks[x.id].auto, entry.marks[x.id].manual) == (0, None)
        ]
