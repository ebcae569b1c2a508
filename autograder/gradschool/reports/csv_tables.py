"""Tables for a spreadsheet program, in which text stays text."""

import csv
import io
from collections.abc import Iterable

from gradschool.text import as_number, printable

Value = str | float | None
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def _cell(value: Value) -> str:
    """A leading apostrophe keeps a spreadsheet from running a cell as a formula."""
    if not isinstance(value, str):
        return "" if value is None else as_number(value)
    text = "\n".join(printable(line.expandtabs(4)) for line in value.replace("\r\n", "\n").split("\n"))
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def without_apostrophe(cell: str) -> str:
    """Undoes what `as_csv` does to text that looks like a formula."""
    return cell[1:] if cell.startswith("'") and cell[1:].lstrip().startswith(_FORMULA_STARTS) else cell


def as_csv(rows: Iterable[Iterable[Value]]) -> str:
    table = io.StringIO()
    # Quoting every field also keeps it whole in a spreadsheet that splits at semicolons.
    csv.writer(table, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return table.getvalue()
