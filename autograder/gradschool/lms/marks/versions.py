"""The `version` column: what a row stood for when the sheet was written."""

import hashlib
import re
from typing import NamedTuple

from gradschool.classroom.marking import GradedAnswer
from gradschool.text import as_number

_PATTERN = re.compile(r"v(\w{8})-(\w{8})-(\w{4})-(\w{4})")


def _digest(value: object, length: int) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:length]


def student_digest(folder: str) -> str:
    """A spreadsheet program may drop an id's leading zeros, or a name's letters. This survives it."""
    return _digest(folder, 8)


def mark_digest(mark: float | None) -> str:
    return _digest(None if mark is None else as_number(mark), 4)


def comment_digest(comment: str) -> str:
    return _digest(comment.split(), 4)


class Version(NamedTuple):
    student: str
    answer: str
    mark: str
    comment: str

    @classmethod
    def of(cls, x: GradedAnswer) -> "Version":
        answer = _digest((x.cell.id, x.fingerprint), 8)
        return cls(
            student_digest(x.folder), answer, mark_digest(x.marking.mark), comment_digest(x.marking.comment)
        )

    @classmethod
    def read(cls, text: str) -> "Version | None":
        return cls(*match.groups()) if (match := _PATTERN.fullmatch(text.lower())) else None

    def __str__(self) -> str:
        # With a letter first, no spreadsheet program takes it for a number or a date.
        return f"v{'-'.join(self)}"
