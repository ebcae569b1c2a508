"""The words of an exercise that a person marks."""

import re
from functools import cache

from gradschool.cells import BEGIN_RUBRIC, END_RUBRIC, PROMPT_HEADING, Role
from gradschool.submission.master import MasterCell, MasterNotebook

_HOW_TO_ANSWER = re.compile(
    r"<details>.*?</details>|^Double-click the cell below[^\n]*", re.DOTALL | re.MULTILINE
)


def _prompt(master: MasterNotebook, graded: MasterCell) -> MasterCell | None:
    """A task is its own prompt. An answer made in nbgrader's panel has the prose above it."""
    if graded.role != Role.ANSWER:
        return graded if graded.role is None else None
    above = master.cells[: master.cells.index(graded)][-1:]
    return master.by_id.get(f"prompt-{graded.name}") or next((x for x in above if x.role is None), None)


@cache
def question_of(master: MasterNotebook, graded: MasterCell) -> str:
    """As Markdown, and as it was handed out. Empty for a test."""
    prompt = _prompt(master, graded)
    text = _HOW_TO_ANSWER.sub("", PROMPT_HEADING.sub("", prompt.handed_out)) if prompt else ""
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def rubric_of(master: MasterNotebook, graded: MasterCell) -> str:
    prompt = _prompt(master, graded)
    found = prompt and re.search(rf"{BEGIN_RUBRIC}(.*?){END_RUBRIC}", prompt.node.source, re.DOTALL)
    return found[1].strip() if found else ""
