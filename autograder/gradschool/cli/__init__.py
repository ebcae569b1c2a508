"""The `gradschool` command. Each subcommand imports what it needs, so that `--help` is instant."""

import gc
import logging
import sys

import typer

from gradschool.cli import (
    authoring,
    debugging,
    editing,
    exchanging,
    feedback,
    marking,
    results,
    study,
    teaching,
)
from gradschool.errors import UserError
from gradschool.text import printable

app = typer.Typer(
    help="A graded notebook course on the parts of PyTorch autograd where people get hurt.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command(cls=study.PassesArgumentsOn, rich_help_panel="Learning")(study.start)
app.command(rich_help_panel="Learning")(study.check)
app.command(rich_help_panel="Learning")(study.solution)
app.command(rich_help_panel="Learning", context_settings=debugging.SETTINGS, add_help_option=False)(
    debugging.explain
)
app.command(rich_help_panel="Teaching")(teaching.init)
for command in (
    exchanging.handout,
    exchanging.roster,
    exchanging.collect,
    teaching.grade,
    marking.marks,
    feedback.feedback,
    results.report,
    results.export,
    exchanging.gradescope,
):
    app.command(rich_help_panel="In a class folder")(command)
for edit in (editing.drop, editing.points, editing.add, editing.remove, editing.due, editing.extend):
    app.command(rich_help_panel="In a class folder: your own version")(edit)
app.command(rich_help_panel="Writing lessons")(authoring.build)


@app.callback()
def _start_quickly(context: typer.Context) -> None:
    # jsonschema spends seconds building this optional parser for web addresses, which nothing here checks.
    # `explain` runs the user's own program, which might.
    if context.invoked_subcommand != "explain":
        sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
        # The imports and the notebooks make many objects, and few cycles.
        gc.set_threshold(100_000)
        # nbgrader logs a traceback there for each failure of the gradebook, which is reported in one line.
        logging.getLogger("tornado.application").disabled = True


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        # A Windows console or a pipe may lack ✓.
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="gradschool")
    except UserError as error:
        print("\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(printable(f"{error.filename or 'gradschool'}: {error.strerror}."), file=sys.stderr)
        sys.exit(2)
    finally:
        # Or Python would search everything that was imported for cycles, on its way out.
        gc.freeze()
