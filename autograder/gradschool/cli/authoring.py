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
    """Make source/ and release/ from course/lessons/."""
    from gradschool.lessons import build as building

    checkout = building.find_checkout(Path.cwd())
    stale = building.build(checkout, write=not check, only=f"{lesson.zfill(2)}*" if lesson else "*")
    for path in stale:
        print(f"{'Stale' if check else 'Updated'}: {path}")
    if check and stale:
        print("Run `gradschool build`, and commit the result.")
        raise typer.Exit(1)
    if not stale:
        print("source/ and release/ are up to date.")
