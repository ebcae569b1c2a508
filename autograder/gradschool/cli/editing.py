"""Commands that make a class's lessons the instructor's own."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gradschool.cli.shared import OLD_ZONE, LessonArgument, ZoneOption, listing, this_class
from gradschool.errors import UserError
from gradschool.text import printable

if TYPE_CHECKING:
    from gradschool.classroom.folder import Classroom

_NEW_HANDOUT = "Make the handout again, and any Gradescope autograder."


def drop(lesson: LessonArgument) -> None:
    """Take a lesson out of the class. It is moved to dropped/, and any work on it is kept."""
    from gradschool.classroom.editing import drop_lesson

    classroom = this_class()
    name = classroom.lesson(lesson)
    with classroom.locked():
        kept = drop_lesson(classroom, name).relative_to(classroom.root)
    print(f"Dropped {name}. To have it back, move {kept} to source/{name}.")


def points(
    lesson: LessonArgument,
    exercise: Annotated[str | None, typer.Argument(help="Its name or number.")] = None,
    worth: Annotated[float | None, typer.Argument(metavar="[POINTS]", min=0, max=10_000)] = None,
) -> None:
    """Show a lesson's points, or change one exercise's."""
    from gradschool.classroom.editing import MasterEditor

    classroom = this_class()
    with classroom.locked() if exercise else nullcontext():
        editor = MasterEditor(classroom, classroom.lesson(lesson))
        if exercise is not None:
            if worth is None or worth != worth:
                raise UserError("Give the new points after the exercise: gradschool points 02 3 5")
            editor.set_points(editor.name_of(exercise), worth)
            editor.save()
    table = {name: cell.metadata.nbgrader.points for name, cell in editor.graded_cells().items()}
    for number, (name, value) in enumerate(table.items(), start=1):
        print(f"{number:>3} {name:<32}{value:>5g}")
    print(f"    {'in all':<32}{sum(table.values()):>5g}")
    if exercise is not None:
        print("Work that is already graded gets the new points when you run `gradschool grade` again.")


def add(
    lesson: Annotated[
        str, typer.Argument(help="A name or number. For a whole lesson of your own, its script will do.")
    ],
    script: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="Exercises or a whole lesson, as in course/authoring.md."),
    ] = None,
    problems: Annotated[
        str | None,
        typer.Option(
            metavar="TOPIC:LEVEL,...", help="For a problem set, in place of FILE: indexing:1,arity:3"
        ),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="With --problems: remove the generated problems that are there.")
    ] = False,
) -> None:
    """Add your own exercises or generated problems to a lesson, or add a whole lesson to the class."""
    from gradschool.classroom.editing import MasterEditor
    from gradschool.lessons.catalog import lessons_matching
    from gradschool.problems.drawing import topics_and_levels

    if (script and problems is not None) or (replace and problems is None):
        raise UserError("Give either a FILE, or --problems and perhaps --replace.")
    chosen = [] if problems is None else topics_and_levels(problems)
    classroom = this_class()
    with classroom.locked():
        is_there = lessons_matching(lesson, [*classroom.masters, *classroom.unusable])
        if problems is None and not (script and is_there):
            return _add_lesson(classroom, lesson, script)
        editor = MasterEditor(classroom, classroom.lesson(lesson))
        names = editor.add(script) if script else editor.add_problems(chosen, replace=replace)
        editor.require_sound(names)
        changed, doubtful = editor.update_text()
        if replace:
            print(f"The lesson as it was is in {editor.keep_a_copy().relative_to(classroom.root)}.")
        editor.save()
    print(f"Added {', '.join(names)}. {_NEW_HANDOUT}")
    _print_sentences(changed, doubtful)


def _add_lesson(classroom: "Classroom", wanted: str, script: Path | None) -> None:
    from gradschool.classroom import new_lessons
    from gradschool.classroom.building import dropped_copies

    if script is None and not (wanted.endswith((".py", ".ipynb")) or Path(wanted).is_file()):
        name = new_lessons.add_course_lesson(classroom, wanted)
        print(f"Added {name} as the course has it, with this class's seed.")
        earlier = [str(x.parent.relative_to(classroom.root)) for x in dropped_copies(classroom, name)]
        print(listing("The copy that you dropped is still in", earlier), end="")
    else:
        name = new_lessons.add_own_lesson(classroom, script or Path(wanted), wanted if script else "")
        print(f"Added the lesson {name}, with this class's seed.")
        print(f"  To change it, edit course/lessons/{name}.py, and run `gradschool build`.")
    print(f"  To hand it out: gradschool handout {name} -o handout.zip")


def _print_sentences(changed: list[str], doubtful: list[str]) -> None:
    print(listing("Sentences that name an exercise", changed), end="")
    print(listing("Check these in source/", doubtful), end="")


def remove(
    lesson: LessonArgument,
    exercises: Annotated[
        list[str] | None, typer.Argument(metavar="[EXERCISE]...", help="Their names or numbers.")
    ] = None,
    keep_sitting: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Remove every sitting but this one.")
    ] = None,
) -> None:
    """Remove exercises with what leads up to them, or cut a lesson to one sitting, before grading begins."""
    from gradschool.classroom.editing import MasterEditor

    if not exercises and keep_sitting is None:
        raise UserError("Name the exercises to remove, or give --keep-sitting N.")
    classroom = this_class()
    with classroom.locked():
        editor = MasterEditor(classroom, classroom.lesson(lesson))
        removal = editor.remove([editor.name_of(x) for x in exercises or []], keep_sitting=keep_sitting)
        changed, doubtful = editor.update_text()
        kept = editor.keep_a_copy().relative_to(classroom.root)
        editor.save()
    print(f"Removed {', '.join(removal.exercises) or 'no exercise'}, and renumbered the rest. {_NEW_HANDOUT}")
    if minutes := editor.notebook.metadata.get("gradschool", {}).get("minutes"):
        print(f"  The lesson now takes about {minutes} minutes.")
    print(f"  The lesson as it was is in {kept}.")
    print(listing("These went too", removal.others), end="")
    print(listing("These stay", removal.kept), end="")
    _print_sentences(changed, [*removal.doubts, *doubtful])


def due(
    lesson: LessonArgument,
    when: Annotated[str | None, typer.Argument(help='2027-01-15, "2027-01-15 18:00", or none.')] = None,
    penalty: Annotated[
        float | None, typer.Option(min=0, max=100, help="Percent of the lesson's points for each day begun.")
    ] = None,
    timezone: ZoneOption = None,
) -> None:
    """Show or set a lesson's due date and late penalty."""
    from gradschool.classroom.deadlines import describe, set_due

    classroom = this_class()
    name = classroom.lesson(lesson)
    in_old_zone = []
    if (when, penalty, timezone) != (None, None, None):
        with classroom.locked():
            in_old_zone = set_due(classroom, name, when, penalty, timezone)
    print("\n  ".join(map(printable, describe(classroom, name))))
    print(listing(OLD_ZONE, in_old_zone), end="")


def extend(
    lesson: LessonArgument,
    student: Annotated[
        str, typer.Argument(help="Their id in the export, login, email address or full name.")
    ],
    days: Annotated[float, typer.Argument(min=0, max=3650, help="From the due date. 0 withdraws it.")],
) -> None:
    """Give a student more time, before or after they hand in."""
    from gradschool.classroom.deadlines import describe, grant_extension
    from gradschool.lms.people import students_named

    classroom = this_class()
    name = classroom.lesson(lesson)
    with classroom.locked():
        found = students_named(classroom.state(), classroom.known_students(), [student])
        grant_extension(classroom, name, found[student] or student, days)
    print("\n  ".join(map(printable, describe(classroom, name))))
