"""Canvas: the zip from Download Submissions, and the csv from the gradebook's Export."""

import re
from collections.abc import Collection

from gradschool.errors import UserError
from gradschool.lms.formats import FileOwner, GradeColumn, StudentRow
from gradschool.lms.people import Account, Person
from gradschool.lms.sheets import Sheet, number_in

ISSUER = "canvas"
# Canvas adds this row for its Student View.
TEST_STUDENT = "Student, Test"

_AFTER_THE_ID = r"_(?:(?P<upload>[1-9]\d*)_(?P<file>.+)|(?:text|link)\.html)"
_ANONYMOUS = re.compile(rf"(?P<name>)(?P<late>LATE_)?(?P<id>anon_[A-Za-z0-9]{{5}}){_AFTER_THE_ID}")
_AFTER_THE_NAME = re.compile(rf"(?P<late>_LATE|_late)?_(?P<id>[1-9]\d*){_AFTER_THE_ID}")
_ASSIGNMENT = re.compile(r"(?P<title>.*) \(\d+\)", re.DOTALL)


def _person(name: str, user: str, *aliases: str, logins: tuple[str, ...] = ()) -> Person:
    return Person(f"{name}_{user}".lstrip("_"), (Account(ISSUER, user),), aliases, number=user, logins=logins)


def claim(parts: tuple[str, ...], known_ids: Collection[str]) -> FileOwner | None:
    """From `NAME[_LATE]_USERID_ATTACHMENTID_FILENAME`."""
    whole = parts[-1]
    starts = [place for place, letter in enumerate(whole) if letter == "_"]
    readings = [_ANONYMOUS.fullmatch(whole), *(_AFTER_THE_NAME.fullmatch(whole, x) for x in starts)]
    matches = [match for match in readings if match]
    if not matches:
        return None
    # A name may end in a number, as a group's does, and a file's name may begin with one.
    match = max(matches[:2], key=lambda x: (x["id"] in known_ids, bool(x["late"]), len(x["id"]) > 2))
    file = (match["file"],) if match["file"] else ()
    person = _person(whole[: match.start()], match["id"])
    return FileOwner(person, file, bool(match["late"]), int(match["upload"] or 0))


def is_download(paths: list[tuple[str, ...]], known_ids: Collection[str]) -> bool:
    """Other files' names can look like Canvas's, as `ada_2027_1_hw.ipynb` does."""
    claims = {parts: found for parts in paths if (found := claim(parts, known_ids))}
    names = {x.person: x.person.accounts[0].id for x in claims.values()}
    if not claims or any(user in known_ids for user in names.values()):
        return bool(claims)
    # Canvas gives an id one name, and lays its files side by side.
    folders = [parts[:-1] for parts in claims]
    entries = {parts[: len(folders[0]) + 1] for parts in paths}
    together = len(set(folders)) < len(folders) or {x[:-1] for x in entries} == set(folders)
    return len(set(names.values())) == len(names) and together and 2 * len(claims) >= len(entries)


def without_attempt(file: str) -> str:
    """Canvas calls a second upload of `a.ipynb` `a-1.ipynb`."""
    return re.sub(r"(?:-\d+)+(?=\.\w+$)", "", file)


def feedback_name(student: str, user: str, attachment: int, suffix: str) -> str:
    """For Re-Upload Submissions, which takes the first two fields that are all digits for the ids."""
    name = "".join(filter(str.isalpha, student)).lower()
    if user.startswith("anon_"):
        return f"{user}_{attachment}_feedback{suffix}"
    return f"{name if name not in ('', 'anon') else 'student'}_{user}_{attachment}_feedback{suffix}"


class Gradebook:
    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        tops = [row for row in sheet.rows[:10] if row.find("Student", "LastName") == 0 and row.find("ID")]
        if not tops:
            raise UserError(f"{sheet.path} is not a Canvas gradebook: it does not begin with Student and ID.")
        self._head = tops[0]
        self._points = next((row for row in sheet.rows if "Points Possible" in row.cells), None)

    def lines(self) -> list[StudentRow]:
        user, lines = self._head.find("ID") or 0, []
        for row in self._sheet.rows:
            # A spreadsheet program may have given the id decimals, or separated its thousands.
            if (account := re.sub(r"[.,]0{1,2}$|[.,\s']", "", row[user])).isdecimal():
                label = ", ".join(row.cells[:user])
                logins = [row[self._head.find(x)] for x in ("SIS Login ID", "SIS User ID")]
                name = re.sub(r"\W", "", label).lower()
                spoken = " ".join(reversed(label.split(", ")))
                aliases = (*logins, logins[0].partition("@")[0], account, label, spoken, name)
                lines.append(StudentRow(_person(name, account, *aliases, logins=tuple(logins)), row, label))
        return lines

    def assignments(self) -> dict[int, str]:
        """Titles, by column. Totals and custom columns have no id after theirs."""
        matches = {column: _ASSIGNMENT.fullmatch(x) for column, x in enumerate(self._head.cells)}
        return {
            column: match["title"]
            for column, match in matches.items()
            if match and not (self._points and "read only" in self._points[column])
        }

    def column_named(self, wanted: str) -> int:
        """By its title, its id, or both."""
        found = [
            column
            for column, title in self.assignments().items()
            if wanted.casefold() in (title.casefold(), self._head[column].casefold())
            or self._head[column].endswith(f"({wanted})")
        ]
        if len(found) != 1:
            raise UserError(f"{wanted!r} is the name of {len(found)} assignments. {self.listed()}")
        return found[0]

    def columns_about(self, lesson: str, title: str) -> list[int]:
        def words(text: str) -> str:
            return f" {' '.join(x.lstrip('0') for x in re.findall(r'[^_ :.·()-]+', text.casefold()))} "

        number = lesson.partition("_")[0]
        signs = [words(x) for x in (lesson, title, f"gradschool {number}", f"lesson {number}") if x]
        return [column for column, x in self.assignments().items() if any(s in words(x) for s in signs)]

    def listed(self) -> str:
        headings = [self._head[column] for column in self.assignments()]
        return f"The sheet has: {'; '.join(headings) or 'none. Publish the assignment, and export again'}."

    def grade_column(self, index: int) -> GradeColumn:
        text = self._points[index] if self._points else ""
        # 1,000 could be one or a thousand.
        if text and (number_in(text) is None or re.search(r"[.,]\d{3}$", text)):
            raise UserError(
                f"{self._sheet.path}: the Points Possible of {self._head[index]}, {text!r}, "
                "cannot be read with certainty. Write it like 1000 or 27.5."
            )
        return GradeColumn(index, self._head[index], number_in(text), [index, *self.assignments()])
