"""A zip that a student can work from without installing gradschool."""

import shlex
from pathlib import Path

from gradschool.cells import BEGIN_HIDDEN, BEGIN_RUBRIC, BEGIN_SOLUTION
from gradschool.errors import UserError
from gradschool.grading.classroom import Classroom
from gradschool.grading.releases import update_release
from gradschool.lms.bundles import package_files, packages_needed, write_zip

_NOT_FOR_NOTEBOOKS = ("cli", "grading", "lessons", "lms", "__main__.py", "environment.py", "text.py")
_TOOLKIT_NEEDS = ("torch", "numpy", "matplotlib", "ipywidgets")

_README = """\
# {lessons}

Keep the `gradschool` folder beside the notebooks: it holds their checks and pictures. You need no GPU.

**On your own computer**, with Python 3.11 or newer, in this folder:

    python -m pip install -r requirements.txt
    python -m jupyterlab

With conda: `conda env create -f environment.yml`, `conda activate gradschool-class`, `jupyter lab`.

**On a JupyterHub**, upload this zip, unpack it in a terminal with `unzip -n {zip}`, and open a notebook.
If an import fails, run `%pip install -r requirements.txt` in a cell, and restart the kernel.

**On Colab**, open a notebook with File ▸ Upload notebook. Drag this zip into the Files pane, and run
`!unzip -n {zip}` in a new first cell. Repeat that whenever Colab gives you a new machine.

## Handing in

Run all cells. The last one shows where you stand on the visible tests; hidden tests try other inputs.
Save, and hand in the `.ipynb` file alone. On Colab, get it with File ▸ Download ▸ Download .ipynb.
"""

_ENVIRONMENT = """\
name: gradschool-class
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch>=2.10
{packages}"""


def write_handout(classroom: Classroom, lessons: list[str], path: Path) -> None:
    files: dict[str, bytes | str] = {}
    for lesson in lessons:
        update_release(classroom, lesson)
        name = f"{lesson}.ipynb"
        notebook = (classroom.path("release", ".", lesson) / name).read_text(encoding="utf-8")
        _require_no_secrets(lesson, notebook)
        files |= {name: notebook, **classroom.lesson_files(lesson)}
    needed = packages_needed((classroom.blueprints[x] for x in lessons), _TOOLKIT_NEEDS)
    others = [*(name for name in needed if name != "torch"), "jupyterlab"]
    files |= {
        "README.md": _README.format(lessons=", ".join(lessons), zip=shlex.quote(path.name)),
        "requirements.txt": "\n".join(["torch>=2.10", *others, ""]),
        "environment.yml": _ENVIRONMENT.format(packages="".join(f"  - {name}\n" for name in others)),
    }
    write_zip(path, files | package_files(without=_NOT_FOR_NOTEBOOKS))


def _require_no_secrets(lesson: str, notebook: str) -> None:
    """nbgrader passes over a delimiter that is mistyped, or that a changed setting no longer names."""
    for delimiter in (BEGIN_SOLUTION, BEGIN_HIDDEN, BEGIN_RUBRIC):
        words = delimiter.strip("#= ").removesuffix("S")
        if words in " ".join(notebook.upper().split()):
            raise UserError(
                f"The students' copy of {lesson} would still hold “{words}”, so no handout was made. "
                f"In source/, write that line exactly as: {delimiter}"
            )
