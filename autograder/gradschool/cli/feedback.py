"""`gradschool feedback`"""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gradschool.cli.shared import LessonArgument, listing, this_class, warn
from gradschool.errors import UserError

if TYPE_CHECKING:
    from gradschool.classroom.folder import Classroom
    from gradschool.reports.feedback_pages import WrittenFeedback


class System(StrEnum):
    CANVAS = "canvas"
    MOODLE = "moodle"


_HOW_TO_UPLOAD = {
    System.CANVAS: "On the assignment's page, choose Re-Upload Submissions.",
    System.MOODLE: "Upload the grading worksheet first. Then choose Upload multiple feedback files in a zip.",
}


def feedback(
    lesson: LessonArgument,
    system: Annotated[
        System | None, typer.Option("--format", help="Also make a zip to upload there.")
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="ZIP")] = None,
    sheet: Annotated[
        Path | None, typer.Option(help="Moodle's grading worksheet, if `collect` or `export` has not had it.")
    ] = None,
) -> None:
    """Write each student's page to feedback/, and with --format a zip that gives them all back."""
    from gradschool.lms.feedback_zips import require_replaceable
    from gradschool.reports.feedback_pages import write_pages

    if bool(system) != bool(output):
        raise UserError("--format and -o go together: gradschool feedback 02 --format moodle -o feedback.zip")
    if sheet and system != System.MOODLE:
        raise UserError("--sheet goes with --format moodle.")
    classroom = this_class()
    name = classroom.lesson(lesson)
    if output:
        require_replaceable(output)
    written = write_pages(classroom, name)
    print(f"Wrote {len(written.feedback)} pages, as feedback/STUDENT/{name}/{name}.html.")
    if written.waiting:
        print(f"{len(written.waiting)} submissions have none, and need `gradschool grade` first.")
        print(listing("Without a page", written.waiting[:30]), end="")
    if system and output:
        _write_zip(classroom, name, written, system, sheet, output)


def _write_zip(
    classroom: "Classroom",
    lesson: str,
    written: "WrittenFeedback",
    system: System,
    path: Path | None,
    output: Path,
) -> None:
    from gradschool.lms import feedback_zips, moodle
    from gradschool.lms.filling import SheetFiller
    from gradschool.lms.sheets import Sheet

    state = classroom.state()
    if path:
        sheet = Sheet(path)
        filler = SheetFiller(classroom, state, sheet, {lesson: written.statuses}, overwrite=False)
        filler.match_participants(moodle.Worksheet(sheet))
    made = (feedback_zips.for_canvas if system == System.CANVAS else feedback_zips.for_moodle)(
        state, lesson, written
    )
    remarks = "".join(listing(heading, students) for heading, students in made.remarks.items())
    if not made.files:
        raise UserError(f"No feedback is ready to go back, so {output} was not written.\n{remarks}".strip())
    feedback_zips.write_zip(output, made)
    print(f"Wrote {output}, with feedback for {len(made.files)} students. {_HOW_TO_UPLOAD[system]}")
    print(remarks, end="")
    warn(made.warnings)
