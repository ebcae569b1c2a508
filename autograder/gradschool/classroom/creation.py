"""Makes a class folder: a plain nbgrader course that owns its copy of the lessons."""

import copy
import shutil
import tempfile
from pathlib import Path

import nbformat

from gradschool.classroom.building import new_seed
from gradschool.classroom.class_state import ClassState, write_state
from gradschool.errors import UserError
from gradschool.lessons.catalog import all_lessons
from gradschool.lessons.problem_set import give_seed
from gradschool.lessons.releases import generate_releases

_CONFIG = '''\
"""nbgrader's settings for this class. Add your own at the end."""

from pathlib import Path

from gradschool.grading.config import configure

c = get_config()
configure(c, Path(__file__).resolve().parent)
'''
# What a folder may hold and still count as empty.
_SYSTEM_FILES = {".git", ".DS_Store", "Thumbs.db", "desktop.ini"}


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or {path.name for path in folder.iterdir()} - _SYSTEM_FILES):
        raise UserError(f"{folder} already exists and is not an empty folder. Nothing was changed.")


def create_class(folder: Path) -> None:
    require_empty(folder)
    # Made elsewhere first, so that a failure leaves no half of a class behind.
    with tempfile.TemporaryDirectory() as scratch:
        root, seed = Path(scratch), new_seed()
        for lesson in all_lessons():
            master = copy.deepcopy(lesson.master)
            give_seed(master.cells, seed)
            path = root / lesson.path("source").relative_to(lesson.root)
            path.parent.mkdir(parents=True)
            nbformat.write(master, path)
        generate_releases(root, record=True)
        (root / "submitted").mkdir()
        write_state(root, ClassState())
        (root / "nbgrader_config.py").write_text(_CONFIG, encoding="utf-8")
        folder.mkdir(parents=True, exist_ok=True)
        for path in root.iterdir():
            shutil.move(path, folder / path.name)
