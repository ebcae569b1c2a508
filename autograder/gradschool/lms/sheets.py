"""A csv file as an LMS or a spreadsheet program saved it. Cells that are not set keep their very bytes."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import chardet

from gradschool import limits
from gradschool.errors import UserError

_DELIMITERS = ",;\t|"
# Unicode, named so that a byte-order mark stays in the text; and what spreadsheet programs call ANSI.
_ENCODINGS = [
    *("ascii", "utf-8", "utf-16-le", "utf-16-be"),
    *(f"cp{page}" for page in (*range(1250, 1259), 874, 932, 949)),
    *("gb18030", "big5hkscs"),
]
_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)?")
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def number_in(text: str) -> float | None:
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


@dataclass
class Row:
    # As a spreadsheet program shows it, from 1.
    number: int
    # As they stand in the file, quotes included.
    raw: list[str] = field(default_factory=list)
    ending: str = ""

    def __getitem__(self, column: int | None) -> str:
        text = self.raw[column].strip() if column is not None and column < len(self.raw) else ""
        text = unicodedata.normalize("NFC", text)
        return (text[1:-1].replace('""', '"') if text[:1] == text[-1:] == '"' else text).strip()

    @property
    def cells(self) -> list[str]:
        return [self[column] for column in range(len(self.raw))]

    def find(self, *headings: str) -> int | None:
        """The column of the first of `headings` that this row has."""
        own = [cell.casefold() for cell in self.cells]
        return next((own.index(x.casefold()) for x in headings if x.casefold() in own), None)


class Sheet:
    def __init__(self, path: Path, headings: Sequence[str] = ()) -> None:
        """`headings` help to find the delimiter, in a sheet whose cells hold prose."""
        self.path = path
        if path.stat().st_size > limits.SHEET_BYTES:
            raise UserError(
                f"{path} is over {limits.SHEET_BYTES // limits.MEGABYTE} MB: it is no grade sheet."
            )
        data = path.read_bytes()
        if data.startswith(_WORKBOOKS):
            raise UserError(f"{path} is a workbook or a zip. Save the sheet as csv.")
        self.encoding = str(
            chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"]
        )
        try:
            text = data.decode(self.encoding, "surrogateescape")
            # UTF-16 that ends in half a character can be read so, but not written back.
            text.encode(self.encoding, "surrogateescape")
        except (UnicodeError, LookupError):
            raise UserError(f"{path} is cut short, or is not text.") from None
        self._mark = "\ufeff" * text.startswith("\ufeff")
        text = text.removeprefix("\ufeff")
        opening = text[:20_000]
        self.delimiter = max(_DELIMITERS, key=lambda x: _fit(_split(opening, x), headings))
        self._every_row = _split(text, self.delimiter)
        self.rows = [row for row in self._every_row if any(row.cells)]

    def _decimal_mark(self, columns: list[int]) -> str:
        for cell in (row[column] for column in columns for row in self.rows):
            if _NUMBER.fullmatch(cell) and (mark := re.search("[.,]", cell)):
                return mark[0]
        return "," if self.delimiter == ";" else "."

    def fill(self, column: int, grades: list[tuple[Row, float]], like: list[int]) -> None:
        """Writes numbers as those in the columns `like` are written."""
        mark = self._decimal_mark(like)
        for row, grade in grades:
            self.put(row, column, f"{grade:.2f}".rstrip("0").rstrip(".").replace(".", mark))

    def put(self, row: Row, column: int, text: str) -> None:
        """`text` is one line, with no quotes in it."""
        row.raw += [""] * (column + 1 - len(row.raw))
        row.raw[column] = f'"{text}"' if self.delimiter in text or '"' in row.raw[column] else text

    def to_bytes(self) -> bytes:
        text = "".join(self.delimiter.join(row.raw) + row.ending for row in self._every_row)
        return (self._mark + text).encode(self.encoding, "surrogateescape")


def _split(text: str, delimiter: str) -> list[Row]:
    """The csv module would lose which cells were quoted, and how each line ended."""
    between = re.escape(delimiter)
    cell = re.compile(rf'((?: *"(?:[^"]|"")*+")?[^{between}\r\n]*)({between}|\r\n|\r|\n|\Z)')
    rows = [Row(1)]
    for match in cell.finditer(text):
        rows[-1].raw.append(match[1])
        if match[2] != delimiter:
            rows[-1].ending = match[2]
            rows.append(Row(len(rows) + 1))
    return rows


def _fit(rows: list[Row], headings: Sequence[str]) -> tuple[int, int]:
    """A title may stand above the headings, and a name may hold a comma."""
    widths = sorted(len(row.raw) for row in rows if any(row.cells))
    known = max(sum(row.find(x) is not None for x in headings) for row in rows[:10])
    return known, widths[len(widths) // 2] if widths else 0
