"""Commands for an instructor."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from gradschool.grading import limits

LESSON_HELP = "A name or number: 02_indexing, 02 or 2."


class Format(StrEnum):
    CSV = "csv"


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    sample: Annotated[
        bool, typer.Option("--sample", help="Add made-up submissions to try grading on.")
    ] = False,
) -> None:
    """Make a class folder: an nbgrader course with the lessons, ready to grade."""
    from gradschool.grading.creation import create_class
    from gradschool.grading.sample import add_sample_submissions

    create_class(folder)
    if sample:
        add_sample_submissions(folder)
    print(
        f"Made a class in {folder}.\n"
        "  Hand out      release/LESSON/LESSON.ipynb\n"
        "  Put work in   submitted/STUDENT/LESSON/\n"
        "  Then, there:  gradschool grade\n"
        "Keep source/ and gradebook.db to yourself: they hold the solutions and the hidden inputs."
    )


def grade(
    lesson: Annotated[str | None, typer.Argument(help=f"{LESSON_HELP} Default: all.")] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Submissions at once. Default: one a core.")] = None,
    device: Annotated[str, typer.Option(envvar="GRADSCHOOL_DEVICE", help="cpu, cuda or mps.")] = "cpu",
    timeout: Annotated[
        float, typer.Option(min=0.1, max=86400, help="Seconds for a cell.")
    ] = limits.SECONDS_PER_CELL,
    force: Annotated[bool, typer.Option("--force", help="Grade unchanged submissions again too.")] = False,
    no_sandbox: Annotated[bool, typer.Option("--no-sandbox", help="Run students' code unconfined.")] = False,
) -> None:
    """In a class folder: grade what is new or changed. Exits 1 if the grader itself failed on anyone."""
    from gradschool.cli.grading import grade_class

    if not grade_class(lesson, jobs, device, timeout, force=force, sandbox=not no_sandbox):
        raise typer.Exit(1)


def feedback(lesson: Annotated[str, typer.Argument(help=LESSON_HELP)]) -> None:
    """In a class folder: write each student's page to feedback/."""
    from gradschool.grading.classroom import Classroom
    from gradschool.grading.feedback import write_feedback
    from gradschool.grading.standings import MISSING, standings

    classroom = Classroom.containing(Path.cwd())
    name = classroom.lesson(lesson)
    with classroom.gradebook() as book:
        students = [x for x in standings(classroom, book, name) if x.status != MISSING]
    waiting = [x.student for x in students if not write_feedback(classroom, x)]
    print(f"Wrote {len(students) - len(waiting)} pages, as feedback/STUDENT/{name}/{name}.html.")
    if waiting:
        print(f"{len(waiting)} submissions have none, and need `gradschool grade` first.")


def export(
    form: Annotated[Format, typer.Option("--format")] = Format.CSV,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: standard output.")] = None,
) -> None:
    """In a class folder: write the grades, a row for each student and lesson."""
    from gradschool.grading.classroom import Classroom
    from gradschool.grading.export import as_csv
    from gradschool.grading.records import write_whole
    from gradschool.grading.standings import MISSING, standings

    classroom = Classroom.containing(Path.cwd())
    with classroom.gradebook() as book:
        lessons = [standings(classroom, book, name) for name in classroom.blueprints]
    table = as_csv(x for rows in lessons if any(row.status != MISSING for row in rows) for x in rows)
    if output is None:
        sys.stdout.buffer.write(table.encode(errors="replace"))
    elif output.suffix.lower() in (".db", ".ipynb", ".py"):
        raise typer.BadParameter(f"{output} is no name for a csv file.")
    else:
        write_whole(output, table)
