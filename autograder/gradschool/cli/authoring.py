"""Commands for whoever writes lessons."""

from pathlib import Path
from typing import Annotated

import typer


def build(
    lesson: Annotated[str | None, typer.Argument(help="Build only this one, by name or number.")] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing; exit 1 if a notebook is stale.")
    ] = False,
) -> None:
    """Make source/ and release/ from course/lessons/. It deletes nothing."""
    from gradschool.lessons import build as building

    checkout = building.find_checkout(Path.cwd())
    only = f"{lesson.zfill(2)}*" if lesson else "*"
    if (checkout / "nbgrader_config.py").exists() and not (checkout / "autograder" / "gradschool").is_dir():
        from gradschool.classroom.building import build_in_class
        from gradschool.classroom.folder import Classroom

        classroom = Classroom.containing(checkout)
        with classroom.locked():
            scripts = building.find_scripts(checkout, only)
            stale = build_in_class(classroom, scripts, write=not check, named=bool(lesson))
    else:
        stale = building.build(checkout, write=not check, only=only)
    for path in stale:
        print(f"{'Stale' if check else 'Updated'}: {path}")
    if check and stale:
        print("Run `gradschool build`, and commit the result.")
        raise typer.Exit(1)
    if not stale:
        print("source/ and release/ are up to date.")
