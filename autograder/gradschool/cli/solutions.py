"""`gradschool solution`: prints worked solutions."""

from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.markdown import Markdown
from rich.syntax import Syntax

from gradschool import solver
from gradschool.cells import Role
from gradschool.errors import UserError
from gradschool.lessons.catalog import (
    Lesson,
    all_lessons,
    lesson_with,
    lessons_matching,
    match_exercise,
    match_lesson,
)
from gradschool.lessons.solutions import solution_in
from gradschool.logins import EXAMPLE_LOGIN, plain_login
from gradschool.problems import Plan, prompts
from gradschool.problems.problem_sets import levels_in, plans_for
from gradschool.text import printable

if TYPE_CHECKING:
    from gradschool.classroom.folder import Classroom


def print_solutions(lesson: str, exercise: str | None, student: str | None) -> None:
    console = Console(markup=False, highlight=False)
    if student is not None and not plain_login(student):
        raise UserError("--student takes a student's id or login.")
    classroom = _this_class()
    if student and classroom:
        return _print_generated(console, *_students_problems(classroom, lesson, student), exercise)
    # A class's own copy of a lesson comes before the course's.
    own = [Lesson(name, classroom.root) for name in classroom.masters] if classroom else []
    lessons = {x.name: x for x in [*all_lessons(), *own]}
    if exercise is None and (owner := lesson_with(lesson, list(lessons.values()))):
        lesson, exercise = owner.name, lesson
    in_class = [x.name for x in own]
    chosen = lessons[
        match_lesson(lesson, in_class if lessons_matching(lesson, in_class) else sorted(lessons))
    ]
    generated = levels_in(cell.source for cell in chosen.master.cells)
    if not student and (not generated or (exercise and chosen.exercise(exercise).name not in generated)):
        return _print_fixed(console, chosen, exercise)
    public = next((x for x in all_lessons() if x.name == chosen.name), None)
    if public is None:
        raise UserError(f"Each student has other problems in {chosen.name}. Name one with --student.")
    login = plain_login(student or EXAMPLE_LOGIN)
    about = f"for the login {login}, in self-study. Every class has other problems: use --student there"
    plans = plans_for([cell.source for cell in public.master.cells], login)
    _print_generated(console, public.name, about, plans, exercise)


def _this_class() -> "Classroom | None":
    folders = (x for x in (Path.cwd(), *Path.cwd().parents) if (x / "source").is_dir())
    if not any((x / "class.json").is_file() or (x / "gradebook.db").is_file() for x in folders):
        return None
    from gradschool.classroom.folder import Classroom

    return Classroom.containing(Path.cwd())


def _students_problems(classroom: "Classroom", lesson: str, student: str) -> tuple[str, str, dict[str, Plan]]:
    from gradschool.classroom.problem_sets import class_plans, login_of

    name = classroom.lesson(lesson)
    login = login_of(classroom, name, student)
    known = {
        *classroom.known_students(),
        *(x for logins in classroom.state().logins.values() for x in logins),
    }
    doubt = "" if {student, login} & known else ". The class knows no student with that id or login"
    return name, f"for the login {login}, in this class{doubt}", class_plans(classroom, name, login)


def _print_code(console: Console, code: str) -> None:
    # Not wrapped, so that it can be pasted.
    console.print(Syntax("", "python", theme="ansi_dark").highlight(code), soft_wrap=True)


def _print_generated(
    console: Console, lesson: str, about: str, plans: dict[str, Plan], exercise: str | None
) -> None:
    if not plans:
        raise UserError(f"{lesson} is the same for every student. Leave out --student.")
    names = [match_exercise(exercise, list(plans), lesson)] if exercise else list(plans)
    console.print(printable(f"{lesson}, {about}."), end="\n\n", soft_wrap=True)
    for name in names:
        plan = plans[name]
        console.print(f"{prompts.TITLES[plan.topic]} ({name})\n", style="bold")
        text = prompts.statement(plan, prompts.plain_starter(plan))
        console.print(
            Markdown(text if plan.topic == "versions" else prompts.task(plan), code_theme="ansi_dark")
        )
        console.print("\nThe solution:\n")
        _print_code(console, solver.solution(plan))


def _print_fixed(console: Console, lesson: Lesson, exercise: str | None) -> None:
    if not lesson.exercises:
        raise UserError(f"{lesson.name} was made in nbgrader's panel. Its solutions are in source/.")
    for item in [lesson.exercise(exercise)] if exercise else lesson.exercises:
        worked = solution_in(lesson.cell(Role.ANSWER, item.name).source)
        console.print(
            f"Exercise {lesson.exercises.index(item) + 1} · {item.title} ({item.name})\n", style="bold"
        )
        if item.written:
            console.print(" ".join(worked.text.split()), end="\n\n")
        else:
            _print_code(console, worked.text)
            console.print(f"Why: {worked.why}\n" if worked.why else "")
