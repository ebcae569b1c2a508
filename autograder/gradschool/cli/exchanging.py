"""Commands that hand lessons out, and take work in."""

from pathlib import Path
from typing import Annotated

import typer

from gradschool.cli.shared import LESSON_HELP, OLD_ZONE, LessonArgument, ZoneOption, listing, this_class

Zip = Annotated[Path, typer.Option("--output", "-o", metavar="ZIP")]
_SKIPPED = "Rows of the roster that were taken for no student"
_ROSTER_HELP = "A Canvas gradebook, a Moodle grading worksheet, or a csv with a student_id column."


def handout(
    lessons: Annotated[list[str], typer.Argument(metavar="LESSON...", help=LESSON_HELP)], output: Zip
) -> None:
    """Make a zip that students can work from without installing gradschool."""
    from gradschool.lms.handouts import write_handout

    classroom = this_class()
    names = list(dict.fromkeys(map(classroom.lesson, lessons)))
    with classroom.locked():
        extras = write_handout(classroom, names, output)
    print(f"Wrote {output}, with {', '.join(names)}.")
    print(listing("Students also get these files from source/", extras), end="")


def roster(
    sheet: Annotated[Path, typer.Argument(metavar="FILE", help=_ROSTER_HELP)],
    pairs: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LESSON",
            help="FILE has a row for each pair that worked together on this lesson. It can be repeated.",
        ),
    ] = None,
) -> None:
    """Enter the class's students, so that those who hand in nothing are reported; or who worked in pairs."""
    from gradschool.lms.pairs import enter_pairs
    from gradschool.lms.rosters import add_roster, read_roster

    classroom = this_class()
    if pairs:
        lessons = list(dict.fromkeys(map(classroom.lesson, pairs)))
        with classroom.locked():
            entered = enter_pairs(classroom, lessons, sheet)
        print(f"Pairs for {', '.join(lessons)}: {len(entered.pairs)}. They replace any earlier ones.")
        for heading, lines in {
            "Each gets the same grade and feedback": [", ".join(x) for x in entered.pairs],
            "Listed with no partner, so graded alone": entered.alone,
            "Not in this file, so they no longer share a grade": [", ".join(x) for x in entered.ended],
        }.items():
            print(listing(heading, lines), end="")
        return
    with classroom.locked():
        known, listed = set(classroom.known_students()) - classroom.state().teams, read_roster(sheet)
        students = add_roster(classroom, listed)
    print(f"{sheet} lists {len(set(students))} students. The class has {len(classroom.known_students())}.")
    print(listing(_SKIPPED, listed.skipped), end="")
    print(listing("In the class, but not on this roster", sorted(set(known) - set(students))), end="")


def collect(
    lesson: LessonArgument,
    download: Annotated[Path, typer.Argument(metavar="ZIP_OR_DIR", exists=True)],
    roster: Annotated[Path | None, typer.Option(help=f"{_ROSTER_HELP} Moodle's gives the times.")] = None,
    timezone: ZoneOption = None,
) -> None:
    """Put a Canvas or Moodle download, or a plain folder of work, into submitted/. It can be run again."""
    from gradschool.lms import collecting, submission_store
    from gradschool.lms.sorting import MOODLE

    classroom = this_class()
    name = classroom.lesson(lesson)
    with classroom.locked():
        result = collecting.collect(classroom, name, download, roster, timezone)
    receipts = result.receipts
    counts = ", ".join(f"{len(students)} {outcome}" for outcome, students in result.outcomes.items())
    print(f"{name}: {len(receipts)} students in a {result.system} download: {counts}.")
    if timed := sum(bool(receipt.time) for receipt in receipts.values()):
        print(
            f"  {timed} have a submission time, read as in {result.timezone or 'this machine’s time zone'}."
        )
    elif result.system == MOODLE:
        print(
            "  It has no submission times. For those, and for teams, give its grading worksheet as --roster."
        )
    for heading, lines in {
        "Resubmitted; the earlier work is in superseded/": result.outcomes[submission_store.RESUBMITTED],
        "Older than the work already here, so kept in superseded/": result.outcomes[submission_store.OLDER],
        "The same files with a new submission time, which a late penalty now uses": result.retimed,
        "Marked late": [student for student, receipt in receipts.items() if receipt.late],
        "Need a look": [f"{student}: {text}" for student, x in receipts.items() for text in x.problems],
        OLD_ZONE: result.in_old_zone,
        _SKIPPED: result.skipped_rows,
        "Teams, each graded once": [
            f"{team}: {', '.join(members) or 'no members are known, so nobody gets its grade'}"
            for team, members in result.teams.items()
        ],
        "Had been given a team's work, which is now in superseded/": result.mistaken,
        "New to the class": result.new_students,
        "Not placed": result.unplaced,
        "Handed in nothing": result.missing,
    }.items():
        print(listing(heading, lines), end="")


def gradescope(lesson: LessonArgument, output: Zip) -> None:
    """Make a Gradescope autograder for a lesson."""
    from gradschool.cells import Role
    from gradschool.lms.gradescope.bundle import write_autograder

    classroom = this_class()
    name = classroom.lesson(lesson)
    write_autograder(classroom, name, output)
    points = sum(x.node.metadata.nbgrader.points for x in classroom.masters[name].having(Role.TEST))
    print(f"Wrote {output}. It holds the hidden tests. In Gradescope, give the autograder {points:g} points.")
