"""What students get with their notebooks, in a handout or through nbgrader's exchange."""

from collections.abc import Sequence

from gradschool.cells import BEGIN_HIDDEN, BEGIN_RUBRIC, BEGIN_SOLUTION
from gradschool.environment import NOTEBOOK_SIDE
from gradschool.errors import UserError
from gradschool.lessons.toolkit import package_files, packages_needed
from gradschool.submission.master import MasterNotebook

_DELIMITERS = {x.strip("#= ").removesuffix("S"): x for x in (BEGIN_SOLUTION, BEGIN_HIDDEN, BEGIN_RUBRIC)}
_TOOLKIT_NEEDS = ("torch", "numpy", "matplotlib", "ipywidgets")


def libraries_for(masters: Sequence[MasterNotebook]) -> list[str]:
    """Besides torch, which has another name in conda."""
    return [*(name for name in packages_needed(masters, _TOOLKIT_NEEDS) if name != "torch"), "jupyterlab"]


def toolkit_for(masters: Sequence[MasterNotebook]) -> dict[str, bytes]:
    requirements = "\n".join(["torch>=2.10", *libraries_for(masters), ""])
    return {"requirements.txt": requirements.encode(), **package_files(only=NOTEBOOK_SIDE)}


def require_no_secret(lesson: str, name: str, content: bytes, outcome: str) -> None:
    """Of a file that students are about to get. `outcome` says what was therefore not done."""
    plain = " ".join(content.decode(errors="ignore").replace("\0", "").upper().split())
    if not (words := next((words for words in _DELIMITERS if words in plain), None)):
        return
    if name == f"{lesson}.ipynb":
        # nbgrader passes over a delimiter that is mistyped, or that a changed setting no longer names.
        raise UserError(
            f"The students' copy of {lesson} would still hold “{words}”, so {outcome}. "
            f"In source/, write that line exactly as: {_DELIMITERS[words]}"
        )
    raise UserError(
        f"source/{lesson}/{name} holds “{words}”, and students get every file in that folder, "
        f"so {outcome}. Move it elsewhere."
    )
