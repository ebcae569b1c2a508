"""Writes grades into the sheet that an instructor downloaded."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

from markupsafe import Markup

from gradschool.cells import fingerprint
from gradschool.classroom.class_state import ClassState
from gradschool.classroom.folder import Classroom
from gradschool.classroom.student_status import MISSING, StudentStatus
from gradschool.errors import UserError
from gradschool.lms import canvas, moodle, teams
from gradschool.lms.formats import GradeColumn, StudentRow
from gradschool.lms.people import StudentMatcher
from gradschool.lms.sheets import Row, Sheet, number_in
from gradschool.reports.feedback import summary_of

_EXCUSED = "ex"


@dataclass
class Filled:
    lesson: str
    count: int = 0
    # Who was passed over, by the reason.
    left: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    remarks: list[str] = field(default_factory=list)
    # The doubts about grades that were filled in, and about those that were not.
    warnings: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)


@dataclass
class SheetFiller:
    classroom: Classroom
    state: ClassState
    sheet: Sheet
    # By lesson, for those that may be meant.
    student_statuses: dict[str, list[StudentStatus]]
    overwrite: bool

    def for_canvas(self, heading: str | None) -> list[Filled]:
        book = canvas.Gradebook(self.sheet)
        if heading:
            columns = {self._only_lesson("Say which goes in that column"): book.column_named(heading)}
        else:
            columns = self._canvas_columns(book)
        filled = [self._fill(lesson, book.lines(), book.grade_column(x)) for lesson, x in columns.items()]
        passed_over = [lesson for lesson in self.student_statuses if lesson not in columns]
        advice = 'No column is named after it. Export it with --column "TITLE".'
        return filled + [Filled(lesson, remarks=[advice]) for lesson in passed_over]

    def _canvas_columns(self, book: canvas.Gradebook) -> dict[str, int]:
        about = {
            name: book.columns_about(name, lesson.notebook.metadata.get("gradschool", {}).get("title", ""))
            for name, lesson in self.classroom.masters.items()
        }
        claims = Counter(column for columns in about.values() for column in columns)
        found = {
            x: about[x][0] for x in self.student_statuses if len(about[x]) == 1 and claims[about[x][0]] == 1
        }
        if not found:
            raise UserError(
                f"It is not clear which column is for {' or '.join(self.student_statuses)}. {book.listed()}\n"
                'Name the lesson and its column: gradschool export LESSON --column "TITLE" ...'
            )
        return found

    def for_moodle(self, heading: str | None) -> list[Filled]:
        worksheet = moodle.Worksheet(self.sheet)
        lesson, lines = self.match_participants(worksheet)
        column, comments = worksheet.grade_column(heading), worksheet.comment_column()
        return [self._fill(lesson, lines, column, capped=True, comments=comments)]

    def match_participants(self, worksheet: moodle.Worksheet) -> tuple[str, list[StudentRow]]:
        """Finds the worksheet's lesson, and enters whose result each of its rows stands for."""
        lessons = {
            name: worksheet.lines(
                name, folders=[x.name for x in self.state.lessons[name].receipts.values() if x.name]
            )
            for name in self.student_statuses
        }
        issued = {name: self.state.accounts.get(moodle.issuer(name), {}) for name in lessons}
        fitting = [
            name
            for name, lines in lessons.items()
            if any(x.person.accounts[0].id in issued[name] or self._names_a_team(name, x) for x in lines)
        ]
        participants = {x.person.accounts[0].id for lines in lessons.values() for x in lines}
        elsewhere = [self.state.accounts.get(moodle.issuer(x), {}) for x in self.classroom.masters]
        if not fitting and (all(issued.values()) or any(participants & x.keys() for x in elsewhere)):
            raise UserError(
                f"{self.sheet.path} has none of the participants collected for {' or '.join(lessons)}. "
                "Each Moodle assignment has a worksheet of its own."
            )
        lesson = fitting[0] if len(fitting) == 1 else self._only_lesson("Say which this worksheet is for")
        lines = lessons[lesson]
        students = [x.student if x else "" for x in self._statuses(lesson, lines)]
        moodle.enter_participants(self.state.lessons[lesson], zip(students, lines, strict=True))
        return lesson, lines

    def _names_a_team(self, lesson: str, line: StudentRow) -> bool:
        """Only for work that was collected without its worksheet. Otherwise the participants are known."""
        if not line.team or self.state.lessons[lesson].teams:
            return False
        return teams.folder_of(line.team, teams.folder_names(self.state, lesson)) is not None

    def _statuses(self, lesson: str, lines: list[StudentRow]) -> list[StudentStatus | None]:
        by_student = {x.student: x for x in self.student_statuses[lesson]}
        by_folder = {x.folder: x for x in self.student_statuses[lesson]}
        names, found = teams.folder_names(self.state, lesson), []
        for line, student in zip(lines, self._students(lines, by_student), strict=True):
            status = by_student.get(student or "")
            if line.team is not None:
                if folder := teams.folder_of(line.team, names):
                    moved = (
                        status
                        and status.folder != folder
                        and status.folder in self.state.lessons[lesson].teams
                    )
                    status = status if status and status.folder == folder else by_folder.get(folder)
                    if status and moved:
                        status = replace(
                            status, flags=[*status.flags, f"They were in another team, not {line.team}."]
                        )
                elif status and status.folder in names:
                    # The number that matched may be a group's.
                    status = (
                        status if any(teams.is_members_copy(x, line) for x in names[status.folder]) else None
                    )
            found.append(status)
        return found

    def _only_lesson(self, question: str) -> str:
        if len(self.student_statuses) > 1:
            lessons = ", ".join(self.student_statuses)
            raise UserError(f"There is work for {lessons}. {question}: gradschool export LESSON ...")
        return next(iter(self.student_statuses))

    def _students(
        self, lines: list[StudentRow], student_statuses: dict[str, StudentStatus]
    ) -> list[str | None]:
        """A roster enters a student under its own name for them. Their work may be in a hand-made folder."""
        people = [line.person for line in lines]
        students = StudentMatcher(self.state, student_statuses).find(people)
        working = {student for student, x in student_statuses.items() if x.status != MISSING}
        linked = {student for issued in self.state.accounts.values() for student in issued.values()}
        by_hand = StudentMatcher(ClassState(), working - linked - set(students)).find(people)
        return [x if x in working else folder or x for x, folder in zip(students, by_hand, strict=True)]

    def _comment(self, row: Row, column: int, status: StudentStatus) -> None:
        """One that a person wrote stays. Moodle may have put ours into a paragraph."""
        ours, text = self.state.lessons[status.lesson].comments, summary_of(self.classroom, status)
        present = Markup(row[column]).striptags()
        if not row[column] or fingerprint(present) in ours:
            self.sheet.put(row, column, text)
            ours += [fingerprint(text)] * (fingerprint(text) not in ours)

    def _fill(
        self,
        lesson: str,
        lines: list[StudentRow],
        column: GradeColumn,
        *,
        capped: bool = False,
        comments: int | None = None,
    ) -> Filled:
        result = Filled(lesson)
        exported = self.state.lessons[lesson].exported
        points = self.student_statuses[lesson][0].max_score
        scale = column.maximum / points if column.maximum and points else 1
        result.remarks.append(f"They are in the column “{column.heading}”.")
        if not column.maximum:
            result.remarks.append(f"The sheet gives it no maximum, so they are out of {points:g}.")
        if scale != 1:
            result.remarks.append(f"Scaled from {points:g} points to the sheet's {column.maximum:g}.")
        statuses = self._statuses(lesson, lines)
        grades: list[tuple[Row, float]] = []
        for line, student_status in zip(lines, statuses, strict=True):
            present = line.row[column.index]
            if student_status is None or student_status.score is None:
                status = student_status.status.replace("_", " ") if student_status else MISSING
                if student_status and student_status.flags:
                    result.reasons.append(f"{line.label}: {' '.join(student_status.flags)}")
                result.left[status].append(line.label + f" (the sheet has {present})" * bool(present))
                continue
            grade = round(max(0, student_status.score) * scale, 2)
            if capped and column.maximum and grade > column.maximum:
                grade = column.maximum
                result.remarks.append(
                    f"{line.label} is over the maximum, which Moodle refuses, and gets that."
                )
            ours = exported.setdefault(student_status.folder, [])
            if present.casefold() == _EXCUSED:
                result.left["excused"].append(line.label)
            elif present.strip("-") and number_in(present) not in (grade, *ours) and not self.overwrite:
                reason = "the sheet already has another grade, which --overwrite replaces"
                result.left[reason].append(f"{line.label} ({present}, and {grade:g} here)")
            else:
                grades += [(line.row, grade)] * (number_in(present) != grade)
                ours += [grade] * (grade not in ours)
                result.count += 1
                if comments is not None:
                    self._comment(line.row, comments, student_status)
                result.warnings += [f"{line.label}: {' '.join(student_status.flags)}"] * bool(
                    student_status.flags
                )
        self.sheet.fill(column.index, grades, column.like)
        reached = {x.folder for x in statuses if x}
        if absent := [
            x.student
            for x in self.student_statuses[lesson]
            if x.status != MISSING and x.folder not in reached
        ]:
            result.left["they handed in work, but are not in the sheet"] = absent
        return result
