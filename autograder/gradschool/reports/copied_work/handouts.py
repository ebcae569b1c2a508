"""What the students were given, which is no evidence however few of them used it."""

import re
from collections.abc import Iterator, Mapping

from gradschool.logins import LOGIN_CELL, LOGIN_VARIABLE, plain_login
from gradschool.problems.problem_sets import statements_for
from gradschool.reports.copied_work.fragments import Fragments, fragments_in
from gradschool.submission.master import MasterNotebook

_QUOTED_CODE = re.compile(r"`+([^`]+)`+")
_LOGIN = re.compile(rf"""^{LOGIN_VARIABLE}\b[^=\n]*= *["']?([^"'#\n]+)""", re.MULTILINE)


def given_to_all(master: MasterNotebook) -> Fragments:
    return fragments_in(x for cell in master.cells for x in _readings(cell.handed_out, is_code=cell.is_code))


def given_to_one(master: MasterNotebook, work: Mapping[str, str]) -> dict[str, Fragments]:
    """By exercise: the generated problems of the login in this work, with the code to start from."""
    logins = _LOGIN.findall(work.get(LOGIN_CELL.name, ""))
    statements = statements_for(master.sources, plain_login(logins[-1])) if logins else {}
    return {name: fragments_in(_readings(text, is_code=False)) for name, text in statements.items()}


def _readings(text: str, *, is_code: bool) -> Iterator[tuple[str, bool]]:
    # Code is read as words too, because a comment or a written answer may quote it.
    yield text, False
    for code in [text] if is_code else _QUOTED_CODE.findall(text):
        yield code, True
