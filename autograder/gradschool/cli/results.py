"""Commands that tell the instructor and an LMS how grading went."""

import os
import sys
from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gradschool.cli.shared import (
    LESSON_HELP,
    LessonArgument,
    chosen_lessons,
    has_broken_lesson,
    listing,
    this_class,
    warn,
)
from gradschool.errors import UserError
from gradschool.text import printable

if TYPE_CHECKING:
    from gradschool.classroom.folder import Classroom
    from gradschool.classroom.student_status import StudentStatus


class Format(StrEnum):
    CSV = "csv"
    CANVAS = "canvas"
    MOODLE = "moodle"


def report(
    lesson: LessonArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: reports/LESSON.html.")
    ] = None,
) -> None:
    """Write a page on how the class did, and what to teach again."""
    from gradschool.reports.class_report import write_report

    classroom = this_class()
    name = classroom.lesson(lesson)
    path = output or classroom.root / "reports" / f"{name}.html"
    if path.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{path} is no name for a web page. End it in .html.")
    results = write_report(classroom, name, path)
    print(f"Wrote {path}.")
    warn(results.left_out)
    topics = [
        f"{x.taught.replace('#', ', ')}: {len(x.students)} of {len(results.counted)}" for x in results.topics
    ]
    print(listing("What to teach again", topics[:3]), end="")


def export(
    lesson: Annotated[str | None, typer.Argument(help=f"{LESSON_HELP} Default: all that have work.")] = None,
    form: Annotated[Format, typer.Option("--format")] = Format.CSV,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: standard output.")] = None,
    sheet: Annotated[
        Path | None,
        typer.Option(help="The csv from Canvas or Moodle. Default: the -o file, filled in place."),
    ] = None,
    column: Annotated[str | None, typer.Option(help="The sheet's column for the lesson.")] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace grades entered in the LMS.")
    ] = False,
    total: Annotated[
        bool,
        typer.Option("--total", help="A row for each student, with each lesson's score and their total."),
    ] = False,
    exercises: Annotated[
        bool, typer.Option("--exercises", help="Like --total, with each exercise's points too.")
    ] = False,
) -> None:
    """Write the grades: as a table of their own, or into an LMS's sheet."""
    from gradschool.classroom.student_status import MISSING, student_statuses
    from gradschool.reports.grades_csv import by_lesson, by_student

    if output and output.suffix.lower() in (".db", ".ipynb", ".py", ".json", ".zip"):
        raise UserError(f"{output} is no name for a csv file.")
    classroom = this_class()
    names = chosen_lessons(classroom, lesson)
    if not lesson and has_broken_lesson(classroom):
        raise UserError("Mend that lesson, or name the one to export.")
    every = {name: student_statuses(classroom, name) for name in names}
    rows = {name: x for name, x in every.items() if (lesson and x) or any(row.status != MISSING for row in x)}
    if form == Format.CSV:
        if sheet or column or overwrite:
            raise UserError("--sheet, --column and --overwrite go with --format canvas or --format moodle.")
        if output and output.is_file() and _holds_something_else(output):
            raise UserError(
                f"{output} is not an earlier export, so it was left alone. "
                "To fill it in, add --format canvas or --format moodle. Otherwise name another file."
            )
        table = (
            by_student(rows, classroom.masters, exercises=exercises)
            if total or exercises
            else by_lesson(rows)
        )
        _deliver(table.encode(errors="replace"), output)
        if output:
            print(printable(f"Wrote {output}."))
        return
    if total or exercises:
        raise UserError("--total and --exercises make a table of their own. Leave out --format.")
    if not (sheet := sheet or (output if output and output.is_file() else None)):
        what = "Canvas's gradebook export" if form == Format.CANVAS else "Moodle's grading worksheet"
        raise UserError(f"Download {what}, and name it with --sheet FILE. Its rows are what gets filled in.")
    if not rows:
        raise UserError("Nobody has handed anything in, so there is nothing to fill in.")
    with classroom.locked() if os.access(classroom.root, os.W_OK) else nullcontext():
        _fill(classroom, rows, form, sheet, column, overwrite, output)


def _holds_something_else(path: Path) -> bool:
    from gradschool.reports.grades_csv import is_export

    with path.open("rb") as file:
        heading = file.readline(100_000)
    return bool(heading) and not is_export(heading)


def _fill(
    classroom: "Classroom",
    rows: "dict[str, list[StudentStatus]]",
    form: Format,
    path: Path,
    column: str | None,
    overwrite: bool,
    output: Path | None,
) -> None:
    from gradschool.lms import canvas, moodle
    from gradschool.lms.filling import SheetFiller
    from gradschool.lms.sheets import Sheet

    state, sheet = classroom.state(), Sheet(path)
    if output and output != path and output.is_file() and output.stat().st_size:
        try:
            (canvas.Gradebook if form == Format.CANVAS else moodle.Worksheet)(Sheet(output))
        except UserError:
            raise UserError(
                f"{output} is no {form} sheet, so it was left alone. Name another file."
            ) from None
    filler = SheetFiller(classroom, state, sheet, rows, overwrite)
    filled = filler.for_canvas(column) if form == Format.CANVAS else filler.for_moodle(column)
    if os.access(classroom.root, os.W_OK):
        classroom.save_state(state)
    else:
        warn(["The class is read-only, so this export is not remembered. Correct it with --overwrite."])
    _deliver(sheet.to_bytes(), output)
    told = sys.stdout if output else sys.stderr
    for lesson in filled:
        print(
            printable(" ".join([f"{lesson.lesson}: {lesson.count} grades filled in.", *lesson.remarks])),
            file=told,
        )
        print(listing("Filled in, but with a warning", lesson.warnings), end="", file=told)
        for reason, names in lesson.left.items():
            print(listing(f"Not filled in: {reason}", names), end="", file=told)
        print(listing("Notes on those not filled in", lesson.reasons), end="", file=told)
    if form == Format.MOODLE:
        print(moodle.FRESH_WORKSHEET, file=told)
    if sheet.encoding not in ("ascii", "utf-8") or sheet.delimiter != ",":
        kept = f"The sheet is still in {sheet.encoding}, with {sheet.delimiter!r} between cells."
        needs = (
            "Canvas takes UTF-8, with ',' or ';'."
            if form == Format.CANVAS
            else "Choose those in Moodle's upload form."
        )
        print(kept, needs, file=told)


def _deliver(table: bytes, output: Path | None) -> None:
    from gradschool.files import write_whole

    if output:
        write_whole(output, table)
    else:
        sys.stdout.buffer.write(table)
