"""Makes a class folder from an earlier one: the same lessons and settings, a new seed, and no students."""

import os
import shutil
from contextlib import chdir
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import nbformat

from gradschool.classroom import class_state
from gradschool.classroom.building import new_seed
from gradschool.classroom.creation import require_empty
from gradschool.classroom.folder import Classroom
from gradschool.classroom.next_term_settings import CONFIG, STAGES, copy_settings
from gradschool.errors import UserError
from gradschool.lessons.problem_set import HIDDEN_SEED, give_seed
from gradschool.lessons.releases import generate

# Beside source/. Any other file may be about students, as an export is.
_INSTRUCTORS_OWN = ("course", "dropped", "autotests.yml", "*.py")
# Checkpoints have the old seed.
_NOT_COPIED = {".ipynb_checkpoints", "__pycache__", ".git"}
_OLD_TERMS = {*STAGES, "superseded", "reports", "gradebook.db", class_state.FILE}


@dataclass(frozen=True)
class CopiedClass:
    assignments: list[str]
    # The settings that were given new values, and the files that were left behind.
    reset: list[str]
    left: list[str]
    warnings: list[str]


def copy_class(old_folder: Path, folder: Path) -> CopiedClass:
    old_root, root = old_folder.resolve(), folder.resolve()
    if not ((old_root / CONFIG).is_file() and (old_root / "source").is_dir()):
        raise UserError(f"{old_folder} is not a class folder: one has {CONFIG} and source/.")
    if root.is_relative_to(old_root):
        raise UserError(
            f"{folder} lies in the old class, which is to stay as it is. Name a folder beside it."
        )
    require_empty(folder)
    before = set(root.iterdir()) if root.exists() else None
    # It is made in its place, since the settings may depend on where they lie.
    try:
        return _fill(Classroom.containing(old_root), old_root, root)
    except BaseException:
        for path in set(root.glob("*")) - (before or set()):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        if before is None and root.exists():
            root.rmdir()
        raise


def _fill(old: Classroom, old_root: Path, root: Path) -> CopiedClass:
    (root / "source").mkdir(parents=True)
    own = [path for pattern in _INSTRUCTORS_OWN for path in old_root.glob(pattern)] + _headers(old, old_root)
    for path in own:
        _copy(path, root / path.relative_to(old_root))
    # They were made for the old seed.
    for release in root.glob("dropped/*-release*"):
        if (release / f"{release.name.rpartition('-release')[0]}.ipynb").exists():
            shutil.rmtree(release)
    reset = copy_settings(old, old_root, root)
    new = Classroom.containing(root)
    _copy(old_root / old.directory.source_directory, root / new.directory.source_directory)
    seed = new_seed()
    for path in sorted(root.rglob("*.ipynb")):
        _reseed(path, seed)
    new.save_state(class_state.ClassState(timezone=class_state.read_state(old_root).timezone))
    new.path("submitted", ".", ".").mkdir(parents=True, exist_ok=True)
    with new.gradebook(create=True):
        names = new.folders_with_notebooks()
    # As nbgrader's own commands are run, for settings that name a file.
    with chdir(root):
        warnings = [warning for name in names for warning in _release(new, name)]
    left = [x.name for x in sorted(old_root.glob("[!.]*")) if not (root / x.name).exists()]
    return CopiedClass(names, reset, [x for x in left if x not in _OLD_TERMS | _NOT_COPIED], warnings)


def _headers(old: Classroom, old_root: Path) -> list[Path]:
    """The notebooks that nbgrader puts around each assignment."""
    paths = ((old_root / str(name)).resolve() for name in old.config.IncludeHeaderFooter.values())
    return [path for path in paths if path.is_file() and path.is_relative_to(old_root)]


def _copy(source: Path, target: Path) -> None:
    """Only the content: the old files may be read-only, and a link would lead back to them."""
    if source.is_dir():
        target.mkdir(parents=True, exist_ok=True)
        for path in source.iterdir():
            if path.name not in _NOT_COPIED:
                _copy(path, target / path.name)
    elif source.is_file():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
        if os.access(source, os.X_OK):
            target.chmod(target.stat().st_mode | 0o100)


def _reseed(path: Path, seed: int) -> None:
    if not HIDDEN_SEED.search(text := path.read_text("utf-8", errors="replace")):
        return
    try:
        notebook = nbformat.reads(text, as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError):
        # It is reported when it is released. Once mended, it must not bring the old seed back.
        path.write_text(HIDDEN_SEED.sub(str(seed), text), "utf-8")
    else:
        give_seed(notebook.cells, seed)
        nbformat.write(notebook, path)


def _release(classroom: Classroom, assignment: str) -> list[str]:
    """Returns a warning if it fails. One broken assignment does not stand in the way of the term."""
    try:
        generate(deepcopy(classroom.config), assignment, record=True)
    except UserError as error:
        cause = classroom.unusable.get(assignment) or str(error).strip().splitlines()[-1]
        return [f"source/{assignment} was copied, but has no student version yet: {cause}"]
    return []
