"""Moodle: the zip from Download all submissions, and an assignment's grading worksheet."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from datetime import datetime
from itertools import pairwise

from gradschool.classroom.class_state import LessonState
from gradschool.errors import UserError
from gradschool.lms.formats import FileOwner, GradeColumn, StudentRow
from gradschool.lms.people import ANY_ASSIGNMENT, Account, Person
from gradschool.lms.sheets import Sheet, number_in

FRESH_WORKSHEET = (
    "To correct a grade after you upload this, export into a freshly downloaded worksheet: "
    "Moodle skips a row whose grade has changed since its worksheet was made."
)
# The id is a participant's, or a team's. Those who are in no team have none.
_PREFIX = re.compile(r"(?P<name>.*?)(?:_(?P<id>\d+))?_assignsubmission_(?P<plugin>[a-z]+)_?(?P<file>.*)")
# "Participant 1234", in the site's language.
_PARTICIPANT = re.compile(r"\D+?(\d+)")
_CLOCK = re.compile(r"\d[:.h] ?\d\d")


def issuer(lesson: str) -> str:
    """A participant's id holds for one assignment only."""
    return f"moodle {lesson}"


def _accounts(participant: str, name: str, lesson: str | None) -> list[Account]:
    """The second lets a worksheet be matched without being told its lesson."""
    letters = "".join(filter(str.isalpha, name))
    own = [Account(issuer(lesson), participant)] if lesson else []
    return [*own, Account(ANY_ASSIGNMENT, f"{participant} {letters}")]


def name_key(name: str) -> str:
    """The same for a name in the worksheet and for what Moodle makes of it in a folder's name."""
    cleaned = re.sub(r"""&?amp;|[&<>"`|':\\/]""", "", unicodedata.normalize("NFC", name))
    return " ".join(cleaned.replace("_", " ").casefold().split())


def claim(parts: tuple[str, ...], lesson: str) -> FileOwner | None:
    """From `NAME_PARTICIPANTID_assignsubmission_file/FILE`, or the same with `_FILE`."""
    for depth, part in enumerate(parts):
        if match := _PREFIX.fullmatch(part):
            accounts = _accounts(match["id"], match["name"], lesson) if match["id"] else []
            person = Person(match["name"], tuple(accounts), number=match["id"] or "")
            inner = tuple(filter(None, (match["file"], *parts[depth + 1 :])))
            return FileOwner(person, inner if match["plugin"] == "file" else ())
    return None


def enter_participants(lesson: LessonState, rows: Iterable[tuple[str, StudentRow]]) -> None:
    for student, row in rows:
        lesson.participants[row.person.number] = student
        lesson.by_teams = row.team is not None


def feedback_name(student: str, participant: str, lesson: str) -> str:
    """For Upload multiple feedback files in a zip, which takes the second field for the participant's id."""
    name = " ".join(re.findall(r"[^\W_]+", student)) or "Participant"
    return f"{name}_{participant}_assignsubmission_file_{lesson}-feedback.html"


class Worksheet:
    """Its headings are in the site's language, so a column is also known by what it holds."""

    def __init__(self, sheet: Sheet) -> None:
        self._path = sheet.path
        wide = [row for row in sheet.rows if len(row.raw) >= 4]
        heads = [a for a, b in pairwise(wide) if _PARTICIPANT.fullmatch(b[0])]
        self._rows = (
            [row for row in wide if _PARTICIPANT.fullmatch(row[0]) and row is not heads[0]] if heads else []
        )
        if not self._rows:
            raise UserError(
                f"{sheet.path} is not a Moodle grading worksheet: "
                "its first column has nothing like “Participant 1234”."
            )
        self._head = heads[0]
        self._columns = [[row[column] for row in self._rows] for column in range(len(self._head.raw))]
        # Other tables have ids like s1234 too, but not the time of each grade.
        self._dated = [
            column
            for column, cells in enumerate(self._columns)
            if any(cells) and all(x in ("", "-") or (_CLOCK.search(x) and len(x) > 10) for x in cells)
        ]
        if not self._dated and self._head.find("Identifier") != 0:
            raise UserError(f"{sheet.path} is not a Moodle grading worksheet: it has no column of times.")

    def _maximum_column(self) -> int | None:
        """It is the same number in every row, and follows the grades."""
        fitting = [
            column
            for column, (before, cells) in enumerate(pairwise(self._columns), start=1)
            if len(set(cells)) == 1 and number_in(cells[0]) and column < max(self._dated, default=0)
            if all(x in ("", "-") or number_in(x) is not None for x in before)
        ]
        return self._head.find("Maximum grade") or (fitting[-1] if fitting else None)

    def grade_column(self, heading: str | None = None) -> GradeColumn:
        maximum = self._maximum_column()
        if maximum is None or self._head.find("Scale"):
            raise UserError(f"{self._path} has no maximum grade. Set the assignment's grade type to Point.")
        index = self._head.find(heading) if heading else self._head.find("Grade") or maximum - 1
        if index is None:
            raise UserError(f"{self._path} has no column {heading!r}. It has: {'; '.join(self._head.cells)}.")
        maxima = {number_in(cell) for cell in self._columns[maximum]}
        if len(maxima) > 1 or None in maxima:
            raise UserError(
                f"{self._path}: “{self._head[maximum]}” is not the same plain number in every row. "
                "Download the worksheet again."
            )
        return GradeColumn(index, self._head[index], maxima.pop(), [maximum, index])

    def comment_column(self) -> int | None:
        """The assignment has it only with that feedback type. It follows the time of the grade."""
        last = len(self._columns) - 1
        is_english = self._head.find("Identifier") == 0
        follows = not is_english and last - 1 in self._dated and last not in self._dated
        return self._head.find("Feedback comments") or (last if follows else None)

    def _team_column(self, folders: Collection[str]) -> int | None:
        """In another language, it is the one that names the download's folders."""
        keys = set(map(name_key, folders))
        naming = [i for i, cells in enumerate(self._columns) if keys.intersection(map(name_key, cells))]
        return self._head.find("Group") or (naming[0] if naming and naming[0] > 1 else None)

    def lines(
        self, lesson: str | None, *, with_times: bool = False, folders: Collection[str] = ()
    ) -> list[StudentRow]:
        """`folders` are the names in the assignment's download."""
        teams = self._team_column(folders)
        maximum = self._maximum_column()
        emails = next((i for i, x in enumerate(self._columns[:maximum]) if "@" in "".join(x)), None)
        addresses = Counter(row[emails].casefold() for row in self._rows)
        # With blind marking there are no names: the status comes second, and the grade soon after.
        varied = len(set(self._columns[1])) > len(self._rows) / 2
        named = emails is not None or (varied and maximum != 3 and self._head.find("Status") != 1)
        names = self._head.find("Full name") or (1 if named else None)
        times = self._time_column() if with_times else None
        lines = []
        for row in self._rows:
            participant, email = re.findall(r"\d+", row[0])[0], row[emails].casefold()
            accounts = _accounts(participant, row[names] or row[0], lesson)
            # A site may let accounts share an address.
            accounts += [Account("email", email)] if email and addresses[email] == 1 else []
            logins = (email, email.partition("@")[0], row[self._head.find("Username")])
            typed = (logins[2], email, row[self._head.find("ID number")])
            person = Person(row[names] or row[0], tuple(accounts), logins, number=participant, logins=typed)
            team = None if teams is None else row[teams]
            lines.append(StudentRow(person, row, row[names] or row[0], self._time(row[times]), team))
        return lines

    def _time_column(self) -> int | None:
        """The time of the submission comes first after the maximum, and that of the grade second."""
        dated = (i for i in self._dated if i > (self._maximum_column() or 0))
        return self._head.find("Last modified (submission)") or next(dated, None)

    def _time(self, text: str) -> datetime | None:
        import dateparser

        if text in ("", "-"):
            return None
        ambiguous = re.match(r"\d\d?[./-]\d\d?[./-]", text) or not _CLOCK.search(text)
        if ambiguous or not (moment := dateparser.parse(text, settings={"STRICT_PARSING": True})):
            raise UserError(
                f"{self._path}: the time {text!r} cannot be read with certainty. "
                "Use the worksheet as Moodle wrote it, with the month's name and the hour; "
                "or download it again with Moodle set to English."
            )
        return moment
