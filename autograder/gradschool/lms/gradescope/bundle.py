"""The zip that an instructor uploads to Gradescope."""

import re
import sys
from importlib.metadata import version
from pathlib import Path

import nbformat

from gradschool.cells import BEGIN_SOLUTION, END_SOLUTION
from gradschool.classroom.folder import Classroom
from gradschool.lessons.toolkit import package_files, packages_needed
from gradschool.lms.bundles import write_zip

_SCRIPTS = ("setup.sh", "run_autograder")
# What the grader imports, besides what nbgrader brings.
_GRADER_NEEDS = (
    "torch",
    "nbgrader",
    "numpy",
    "matplotlib",
    "ipywidgets",
    "psutil",
    "filelock",
    "msgspec",
    "pillow",
)
# These two decide scores, so they are as on the instructor's machine.
_PINNED = ("torch", "nbgrader")
_SOLUTION = re.compile(rf"({BEGIN_SOLUTION}[^\n]*\n).*?(^[^\n]*{END_SOLUTION})", re.DOTALL | re.MULTILINE)


def write_autograder(classroom: Classroom, lesson: str, path: Path) -> None:
    notebook = nbformat.read(classroom.master_path(lesson), as_version=4)
    for cell in notebook.cells:
        cell.source = _SOLUTION.sub(r"\1\2", cell.source)
        cell.update({"outputs": []} if cell.cell_type == "code" else {})
    needed = packages_needed([classroom.masters[lesson]], _GRADER_NEEDS)
    pins = [f"{x}=={version(x).partition('+')[0]}" if x in _PINNED else x for x in needed]
    files: dict[str, bytes | str] = {
        **{name: Path(__file__).with_name(name).read_text(encoding="utf-8") for name in _SCRIPTS},
        "requirements.txt": "\n".join([*pins, ""]),
        "python-version": "{}.{}\n".format(*sys.version_info),
        f"class/source/{lesson}/{lesson}.ipynb": nbformat.writes(notebook),
        **{f"class/source/{lesson}/{name}": data for name, data in classroom.lesson_files(lesson).items()},
        # Without namespaces, students' code can read the package.
        **{name: data for name, data in package_files().items() if not name.startswith("gradschool/solver/")},
    }
    write_zip(path, files, executable=_SCRIPTS)
