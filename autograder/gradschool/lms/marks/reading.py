"""Reads filled-in sheets, and checks each row against the class as it is now. Nothing here writes."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gradschool.classroom.deadlines import unknown_student
from gradschool.classroom.folder import Classroom
from gradschool.classroom.markers import Marking
from gradschool.classroom.marking import GradedAnswer, graded_answers
from gradschool.classroom.student_status import MISSING, StudentStatus
from gradschool.errors import UserError
from gradschool.lessons.catalog import match_exercise, match_lesson
from gradschool.lms.marks.merging import merged
from gradschool.lms.marks.versions import Version, student_digest
from gradschool.lms.sheets import Sheet, number_in
from gradschool.reports.csv_tables import without_apostrophe

# Each column, and the headings that it may have.
_HEADINGS = {
    "student": ("student_id", "student id", "student"),
    "exercise": ("exercise",),
    "mark": ("mark",),
    "comment": ("comment", "comments"),
    "reason": ("reason",),
    "marker": ("marker",),
    "lesson": ("assignment",),
    "version": ("version",),
}
_NEEDED = ("student", "exercise", "mark")
_WITHDRAWN = "none"
# What a spreadsheet program makes of a comment that begins like a formula, in any language.
_FORMULA_ERROR = re.compile(r"#\S+[?!]|Err:\d+")


@dataclass(frozen=True)
class Change:
    answer: GradedAnswer
    marking: Marking
    # The file and the row.
    place: str


class MarksReader:
    """With `overwrite`, a row wins over whatever the gradebook has."""

    def __init__(
        self, classroom: Classroom, lesson: str, statuses: Sequence[StudentStatus], *, overwrite: bool = False
    ) -> None:
        self._classroom, self._lesson, self._overwrite = classroom, lesson, overwrite
        self._by_name = {x.folder: x for x in statuses} | {x.student: x for x in statuses}
        self._by_digest = {student_digest(name): x for name, x in self._by_name.items()}
        self._seen: dict[tuple[str, str], Change] = {}
        self._encoding, self._has_comments = "utf-8", False
        self.problems: list[str] = []
        self.warnings: list[str] = []

    @property
    def changes(self) -> list[Change]:
        return [x for x in self._seen.values() if _is_new(x)]

    @property
    def repeated(self) -> int:
        """Rows that the gradebook has already."""
        return len(self._seen) - len(self.changes)

    def read(self, path: Path) -> None:
        sheet = Sheet(path, headings=[x for names in _HEADINGS.values() for x in names])
        head = max(
            sheet.rows[:10],
            key=lambda x: sum(x.find(*_HEADINGS[i]) is not None for i in _NEEDED),
            default=None,
        )
        columns = {name: head.find(*headings) if head else None for name, headings in _HEADINGS.items()}
        if not head or any(columns[name] is None for name in _NEEDED):
            lacking = ", ".join(_HEADINGS[name][0] for name in _NEEDED if columns[name] is None)
            raise UserError(f"{path} is no sheet of marks. It lacks these columns: {lacking}.")
        names = [x.casefold() for x in head.cells]
        if twice := [x[0] for x in _HEADINGS.values() if sum(map(names.count, x)) > 1]:
            raise UserError(f"{path} has two columns for {twice[0]}. Rename or delete one.")
        self._encoding, self._has_comments, typed = sheet.encoding, columns["comment"] is not None, ""
        for row in (x for x in sheet.rows if x.number > head.number and x.cells != head.cells):
            cells = {name: _plain(row[column]) for name, column in columns.items()}
            place = f"{path.name}, row {row.number}"
            try:
                if any(row.cells[len(head.raw) :]):
                    raise UserError(
                        f"It has more cells than the headings. Quote text that holds {sheet.delimiter!r}."
                    )
                self._read_row(cells, place)
            except UserError as error:
                self.problems.append(f"{place} ({cells['student'] or 'no student'}): {error}")
            typed += cells["comment"] + cells["reason"] + cells["marker"]
        if not typed.isascii() and not sheet.encoding.startswith("utf"):
            self.warnings.append(
                f"{path} is not in Unicode, and was read as {sheet.encoding}. "
                "If a comment's letters are wrong, save it as “CSV UTF-8”, and import it again."
            )

    def _read_row(self, cells: dict[str, str], place: str) -> None:
        comment = "\n\n".join(dict.fromkeys(filter(None, [cells["comment"], cells["reason"]])))
        has_mark = bool(cells["mark"].strip("-–—"))
        if not (has_mark or comment):
            return
        version = Version.read(cells["version"])
        if cells["version"] and not version:
            raise UserError(
                f"{cells['version']!r} is no version. Copy it again from the sheet as it was written."
            )
        if cells["lesson"] and not self._is_this_lesson(cells["lesson"]):
            raise UserError(f"It is for {cells['lesson']}, and not for {self._lesson}.")
        if _FORMULA_ERROR.fullmatch(comment):
            raise UserError(f"The comment is {comment}: it was taken for a formula. Begin it with a letter.")
        answers = graded_answers(self._classroom, self._status(cells["student"], version))
        by_name = {x.cell.name: x for x in answers}
        answer = by_name[match_exercise(cells["exercise"], list(by_name), self._lesson)]
        now = answer.marking
        # The row was copied from another exercise of theirs, to change this one's score.
        if (
            version
            and answer.verdict
            and any(version.answer == Version.of(x).answer for x in answers if x is not answer)
        ):
            version = None
        mark = _mark(cells["mark"], answer) if has_mark else now.mark
        was_in_the_row = self._has_comments and version and version.comment == Version.of(answer).comment
        # The reason for changing a test's score goes when the change does.
        is_needless = answer.verdict and has_mark and mark is None
        as_saved = now.comment.encode(self._encoding, "replace").decode(self._encoding)
        if comment.casefold() == _WITHDRAWN or (not comment and (was_in_the_row or is_needless)):
            comment = ""
        elif not comment or comment.split() == as_saved.split():
            comment = now.comment
        given = merged(
            answer,
            Marking(mark, comment, cells["marker"]),
            version,
            has_mark=has_mark,
            overwrite=self._overwrite,
            warn=lambda text: self.warnings.append(f"{place} ({answer.folder}): {text}"),
        )
        if given is None:
            return
        if (
            answer.verdict
            and given.mark not in (None, now.mark)
            and not (cells["comment"] or cells["reason"])
        ):
            raise UserError(
                f"`{answer.cell.name}` has a test. Give the reason for changing its score, as the comment."
            )
        change = Change(answer if has_mark else replace(answer, outdated=False), given, place)
        earlier = self._seen.setdefault((answer.folder, answer.cell.id), change)
        if _is_new(earlier) and _is_new(change) and _content(earlier.marking) != _content(given):
            raise UserError(
                f"{earlier.place} has another mark or comment for `{answer.cell.name}`. Delete one."
            )
        if _is_new(change):
            self._seen[answer.folder, answer.cell.id] = change

    def _is_this_lesson(self, text: str) -> bool:
        try:
            return bool(match_lesson(text, [self._lesson]))
        except UserError:
            return False

    def _status(self, name: str, version: Version | None) -> StudentStatus:
        named, coded = self._by_name.get(name), self._by_digest.get(version.student) if version else None
        if named and version and (not coded or coded.folder != named.folder):
            raise UserError(
                "Its version is that of another student's row. Were some columns sorted without the others? "
                "If you copied the row to change a test's score, empty its version."
            )
        if not (status := named or coded):
            raise unknown_student(name, list(self._by_name))
        if status.status == MISSING:
            raise UserError("They have handed in nothing for this lesson.")
        if not status.entry:
            raise UserError(f"Their work has no scores to change. {' '.join(status.flags)}")
        return status


def _content(marking: Marking) -> Marking:
    return replace(marking, marker=None)


def _is_new(change: Change) -> bool:
    return change.answer.outdated or _content(change.marking) != _content(change.answer.marking)


def _plain(cell: str) -> str:
    return without_apostrophe(re.sub(r"\r\n?", "\n", cell.encode(errors="replace").decode()))


def _mark(text: str, answer: GradedAnswer) -> float | None:
    if text.casefold() == _WITHDRAWN:
        return None
    mark = number_in(re.sub(r"^(?=[.,])", "0", unicodedata.normalize("NFKC", text)))
    if mark is None:
        raise UserError(
            f"The mark {text!r} is no number. Write it like 2 or 1.5, or write {_WITHDRAWN} to withdraw one."
        )
    if mark != answer.marking.mark and not 0 <= mark <= answer.cell.points:
        raise UserError(f"The mark is {mark:g}, but `{answer.cell.name}` takes 0 to {answer.cell.points:g}.")
    return mark
