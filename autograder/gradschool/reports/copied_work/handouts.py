"""What the students were given, which is no evidence however few of them used it."""

import re
from collections.abc import Iterator

from gradschool.problems.problem_sets import statements_for
from gradschool.reports.copied_work.fragments import Fragments, fragments_in
from gradschool.submission.master import MasterNotebook

_QUOTED_CODE = re.compile(r"`+([^`]+)`+")


def given_to_all(master: MasterNotebook) -> Fragments:
    return fragments_in(x for cell in master.cells for x in _readings(cell.handed_out, is_code=cell.is_code))


def given_to_one(master: MasterNotebook, login: str) -> dict[str, Fragments]:
    """By exercise: that login's generated problems, with the code to start from."""
    statements = statements_for(master.sources, login)
    return {name: fragments_in(_readings(text, is_code=False)) for name, text in statements.items()}


def _readings(text: str, *, is_code: bool) -> Iterator[tuple[str, bool]]:
    # Code is read as words too, because a comment or a written answer may quote it.
    yield text, False
    for code in [text] if is_code else _QUOTED_CODE.findall(text):
        yield code, True
