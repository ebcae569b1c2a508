"""`gradschool marks`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gradschool.cli.shared import LessonArgument, listing, this_class, warn
from gradschool.errors import UserError
from gradschool.text import printable

if TYPE_CHECKING:
    from gradschool.classroom.folder import Classroom

_MOST_LISTED = 50


def marks(
    lesson: LessonArgument,
    more: Annotated[list[Path] | None, typer.Argument(metavar="[CSV]...", hidden=True)] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="CSV", help="Write a row for each written answer."),
    ] = None,
    markers: Annotated[
        str, typer.Option(metavar="NAME,...", help="With -o: share the unmarked answers out, in a file each.")
    ] = "",
    exercise: Annotated[
        list[str] | None,
        typer.Option(help="With -o: rows for this exercise instead, by name or number. It can be repeated."),
    ] = None,
    sheets: Annotated[
        list[Path] | None,
        typer.Option("--import", metavar="CSV", help="Take in one or more sheets that have been filled in."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="With --import: replace marks that someone else gave.")
    ] = False,
) -> None:
    """Mark in a spreadsheet: write a sheet of answers, or take its marks and comments into the gradebook."""
    if bool(output) == bool(sheets) or (markers or exercise if sheets else more or overwrite):
        raise UserError(
            "Give either -o CSV, perhaps with --markers or --exercise; "
            "or --import CSV, perhaps with --overwrite."
        )
    classroom = this_class()
    name = classroom.lesson(lesson)
    if output:
        return _write(
            classroom, name, output, [x.strip() for x in markers.split(",") if x.strip()], exercise or []
        )
    with classroom.locked():
        _import(classroom, name, [*(sheets or []), *(more or [])], overwrite)


def _write(classroom: "Classroom", lesson: str, path: Path, markers: list[str], exercises: list[str]) -> None:
    from gradschool.lms.marks.writing import write_sheets

    written = write_sheets(classroom, lesson, path, markers, exercises)
    for file, (rows, waiting) in written.counts.items():
        print(printable(f"Wrote {file}. Answers: {rows}. Waiting for a mark: {waiting}."))
    print(listing("Work that has no row", written.left_out), end="")


def _import(classroom: "Classroom", lesson: str, paths: list[Path], overwrite: bool) -> None:
    from gradschool.classroom.marking import save_markings
    from gradschool.classroom.student_status import NEEDS_MARKING, student_statuses
    from gradschool.lms.marks.reading import MarksReader

    reader = MarksReader(classroom, lesson, student_statuses(classroom, lesson), overwrite=overwrite)
    for path in paths:
        reader.read(path)
    if problems := reader.problems:
        shown = problems[:_MOST_LISTED] + [f"and {len(problems) - _MOST_LISTED} more."] * (
            len(problems) > _MOST_LISTED
        )
        raise UserError(f"Nothing was imported.\n{listing('Mend these rows', shown).rstrip()}")
    changes = reader.changes
    save_markings(classroom, lesson, [(x.answer, x.marking) for x in changes])
    print(f"{lesson}: rows imported: {len(changes)}. Already in the gradebook: {reader.repeated}.")
    changed = [
        f"{x.answer.folder}, {x.answer.cell.name}: from {x.answer.scores.score:g} to "
        + ("no mark" if x.marking.mark is None else f"{x.marking.mark:g}")
        for x in changes
        if x.answer.scores.score is not None and x.marking.mark != x.answer.marking.mark
    ]
    print(listing("Scores that changed", changed), end="")
    waiting = {
        x.folder for x in student_statuses(classroom, lesson) if x.status == NEEDS_MARKING or x.outdated
    }
    print(f"  Submissions that still need marking: {len(waiting)}.")
    warn(reader.warnings)
