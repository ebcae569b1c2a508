"""Commands that make a class, and grade it."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from gradschool import limits
from gradschool.cli.shared import LESSON_HELP, listing, warn
from gradschool.errors import UserError


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    sample: Annotated[
        bool, typer.Option("--sample", help="Add made-up submissions to try grading on.")
    ] = False,
    old: Annotated[
        Path | None,
        typer.Option("--from", metavar="OLD_CLASS", help="Take its lessons and settings, and no students."),
    ] = None,
) -> None:
    """Make a class folder: an nbgrader course with the lessons, ready to grade."""
    from gradschool.classroom.creation import create_class
    from gradschool.classroom.sample import add_sample_download, add_sample_submissions

    if old and sample:
        raise UserError("Give --from or --sample, not both: the sample fits only the course's own lessons.")
    if old:
        _start_next_term(old, folder)
    else:
        create_class(folder)
    if sample:
        add_sample_submissions(folder)
        add_sample_download(folder)
    print(
        f"Made a class in {folder}. In that folder:\n"
        "  gradschool handout LESSON -o handout.zip\n"
        "  gradschool collect LESSON ZIP_OR_DIR\n"
        "  gradschool grade\n"
        "Keep source/ and gradebook.db to yourself: they hold the solutions and the hidden inputs."
    )
    if sample:
        print(
            listing("Made-up files, for lesson 01", sorted(x.name for x in folder.glob("sample-*"))), end=""
        )


def _start_next_term(old: Path, folder: Path) -> None:
    from gradschool.classroom.next_term import copy_class

    made = copy_class(old, folder)
    print(f"Took {', '.join(made.assignments) or 'no lesson'} from {old}, with a new seed.")
    print("  It has no students, work, marks, due dates, late penalties or extensions.")
    print(
        listing("These settings were the old class's. See the end of nbgrader_config.py", made.reset), end=""
    )
    print(listing("Not copied, since they may be about students", made.left), end="")
    warn(made.warnings)


def grade(
    lesson: Annotated[str | None, typer.Argument(help=f"{LESSON_HELP} Default: all.")] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Submissions at once. Default: one a core.")] = None,
    device: Annotated[str, typer.Option(envvar="GRADSCHOOL_DEVICE", help="cpu, cuda or mps.")] = "cpu",
    timeout: Annotated[
        float, typer.Option(min=0.1, max=86400, help="Seconds for a cell.")
    ] = limits.SECONDS_PER_CELL,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, whose workers run the code.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Grade unchanged submissions again too.")] = False,
    no_sandbox: Annotated[bool, typer.Option("--no-sandbox", help="Run students' code unconfined.")] = False,
    clear: Annotated[
        list[str] | None,
        typer.Option(
            metavar="STUDENT", help="Grade nothing: release a grade that was held back, once you have looked."
        ),
    ] = None,
) -> None:
    """Grade what is new or changed. Exits 1 if the grader itself failed on anyone."""
    from gradschool.sandbox.policy import SandboxPolicy
    from gradschool.sandbox.worker_pool import WorkerPool

    if clear and not lesson:
        raise UserError("Name the lesson too: gradschool grade LESSON --clear STUDENT")
    with ExitStack() as stack:
        workers = None
        if not scheduler and not clear:
            workers = stack.enter_context(WorkerPool(device, None if no_sandbox else SandboxPolicy()))
            # It imports torch while this process imports nbgrader.
            workers.warm_up()
        from gradschool.cli import grading

        if clear and lesson:
            return grading.clear_students(lesson, clear)
        where = workers or str(scheduler)
        if not grading.grade_class(lesson, jobs, device, timeout, where, force=force, sandbox=not no_sandbox):
            raise typer.Exit(1)
