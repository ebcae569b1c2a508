"""`gradschool explain`"""

import runpy
import sys
import traceback
from pathlib import Path
from typing import Annotated

import typer


def explain(
    script: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A Python script.")],
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[ARG]...", help="Passed to it.")] = None,
    no_numerical: Annotated[
        bool, typer.Option("--no-numerical", help="Leave out the costly checks.")
    ] = False,
) -> None:
    """Run a script, and name the line behind a bad backward. Exits 1 if it raises or anything is found."""
    from gradschool import tracing

    sys.argv = [str(script), *(arguments or [])]
    sys.path.insert(0, str(script.resolve().parent))
    status: object = 0
    report = tracing.Report()
    try:
        with tracing.explain(numerical=not no_numerical, quiet=True) as report:
            runpy.run_path(str(script), run_name="__main__")
    except SystemExit as stop:
        status = stop.code
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != str(script):
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        status = 1
    print(f"\n{report}", file=sys.stderr)
    sys.exit(status or int(bool(report.findings)))  # type: ignore[arg-type]
