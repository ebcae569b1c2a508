"""A zip that a student can work from without installing gradschool."""

import shlex
from pathlib import Path

from gradschool.classroom.folder import Classroom
from gradschool.classroom.releases import update_release
from gradschool.classroom.student_copy import libraries_for, require_no_secret, toolkit_for
from gradschool.errors import UserError
from gradschool.lms.bundles import write_zip
from gradschool.submission.working_folder import HANDOUT_SIGN

_README = """\
# {lessons}

{sign}: it holds their checks and pictures. You need no GPU.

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


def write_handout(classroom: Classroom, lessons: list[str], path: Path) -> list[str]:
    """Returns the instructor's own files that went into it."""
    files: dict[str, bytes | str] = {}
    extras = []
    for lesson in lessons:
        beside = classroom.lesson_files(lesson)
        for name, content in beside.items():
            require_no_secret(lesson, name, content, "no handout was made")
            if files.setdefault(name, content) != content:
                raise UserError(
                    f"Two of these lessons have different files named {name}. Hand them out apart."
                )
            extras.append(f"{lesson}/{name}")
        update_release(classroom, lesson)
        name = f"{lesson}.ipynb"
        files[name] = notebook = (classroom.path("release", ".", lesson) / name).read_bytes()
        require_no_secret(lesson, name, notebook, "no handout was made")
    masters = [classroom.masters[x] for x in lessons]
    others = libraries_for(masters)
    files |= {
        "README.md": _README.format(
            sign=HANDOUT_SIGN, lessons=", ".join(lessons), zip=shlex.quote(path.name)
        ),
        "environment.yml": _ENVIRONMENT.format(packages="".join(f"  - {name}\n" for name in others)),
    }
    write_zip(path, files | toolkit_for(masters))
    return extras
