"""A student's own problems, for their instructor to see."""

from contextlib import suppress

from gradschool.classroom.building import private_seed
from gradschool.classroom.folder import Classroom
from gradschool.classroom.results import StoredResult
from gradschool.classroom.student_status import folder_of
from gradschool.errors import DamagedFile, UserError
from gradschool.lessons.problem_set import class_value_for
from gradschool.logins import class_value_in, plain_login
from gradschool.problems import Plan
from gradschool.problems.problem_sets import plans_for


def login_of(classroom: Classroom, lesson: str, student: str) -> str:
    """The one in their graded work, or else their first on the roster. Any other text is a login itself."""
    state = classroom.state()
    folder = folder_of(classroom, lesson, student)
    if folder in classroom.students():
        with suppress(DamagedFile):
            if (record := StoredResult(classroom, folder, lesson).record()) and record.login:
                return record.login
    logins = state.logins.get(student, [])
    return plain_login(student) if plain_login(student) in logins or not logins else logins[0]


def class_plans(classroom: Classroom, lesson: str, login: str) -> dict[str, Plan]:
    cells = classroom.masters[lesson].sources
    value = class_value_in(cells)
    # Or a student could copy the value from their handout into a class folder of their own.
    if value is not None and value != class_value_for(private_seed(classroom)):
        raise UserError(f"The class value in source/{lesson} is not the one that `init` gave this class.")
    return plans_for(cells, login)
