"""`gradschool build` in a class folder: the instructor's own scripts become lessons beside the others."""

import copy
import secrets
from contextlib import suppress
from itertools import chain
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from gradschool.cells import fingerprint
from gradschool.classroom.folder import Classroom
from gradschool.classroom.releases import update_release
from gradschool.errors import UserError
from gradschool.files import write_whole
from gradschool.lessons.compiler import PUBLIC_SEED, compile_lesson
from gradschool.lessons.numbering import renumber
from gradschool.lessons.problem_set import HIDDEN_SEED, give_seed


def new_seed() -> int:
    return secrets.randbits(62)


def private_seed(classroom: Classroom) -> int:
    """The one that `init` gave the class. If every lesson has been dropped, it is still in those."""
    texts = (x.node.source for master in classroom.masters.values() for x in master.cells)
    dropped = (x.read_text("utf-8", errors="replace") for x in classroom.root.glob("dropped/*/*.ipynb"))
    seeds = (int(seed) for text in chain(texts, dropped) for seed in HIDDEN_SEED.findall(text))
    return next((seed for seed in seeds if seed != PUBLIC_SEED), None) or new_seed()


def dropped_copies(classroom: Classroom, lesson: str) -> list[Path]:
    """Its masters, which `drop` put in dropped/LESSON, dropped/LESSON-2 and so on."""
    found = sorted(classroom.root.glob(f"dropped/*/{lesson}.ipynb"))
    return [x for x in found if not x.parent.name.removeprefix(lesson).strip("-0123456789")]


def _content(notebook: NotebookNode) -> str:
    points = [cell.metadata.get("nbgrader", {}).get("points") for cell in notebook.cells]
    give_seed(public := copy.deepcopy(notebook.cells), PUBLIC_SEED)
    return fingerprint(repr([points, *(cell.source for cell in public)]))


def _points(notebook: NotebookNode) -> dict[str, float]:
    marks = (cell.metadata.get("nbgrader", {}) for cell in notebook.cells)
    return {x["grade_id"]: x["points"] for x in marks if "points" in x}


def _with_points(notebook: NotebookNode, points: dict[str, float], lesson: str) -> NotebookNode:
    changed = copy.deepcopy(notebook)
    for marks in (cell.metadata.get("nbgrader", {}) for cell in changed.cells):
        if "points" in marks:
            marks.points = points.get(marks.grade_id, marks.points)
    if _points(changed) != _points(notebook):
        renumber(changed, lesson)
    return changed


def compile_own_lesson(script: Path, name: str) -> NotebookNode:
    """It notes its content, by which `build` can tell later whether someone has edited it."""
    notebook = compile_lesson(script, name=name, strict=False)
    notebook.metadata.gradschool.update(built=_content(notebook), built_points=_points(notebook))
    return notebook


def build_in_class(classroom: Classroom, scripts: list[Path], *, write: bool, named: bool) -> list[Path]:
    """Returns the masters that were stale. Nothing is written if one would replace the instructor's work.

    A dropped lesson comes back only if it is `named`, or if its script has changed.
    """
    stale, seed = {}, private_seed(classroom)
    for script in scripts:
        fresh, path = compile_own_lesson(script, script.stem), classroom.master_path(script.stem)
        dropped = [] if named or path.exists() else dropped_copies(classroom, script.stem)
        if any(fresh.metadata.gradschool.built.encode() in x.read_bytes() for x in dropped):
            continue
        if path.exists():
            present = nbformat.read(classroom.master_path(classroom.lesson(script.stem)), as_version=4)
            about = present.metadata.get("gradschool", {})
            built, built_points = about.get("built"), about.get("built_points", {})
            if _content(fresh) in (built, _content(present)):
                continue
            if built != _content(_with_points(present, built_points, script.stem)):
                raise UserError(
                    f"{path} was not built from {script.name}, or has been edited since.\n"
                    f"Nothing was changed. To replace it, first run `gradschool drop {script.stem}`."
                )
            # What `gradschool points` set stays, unless the script now has other points there too.
            same = dict(_points(fresh).items() & built_points.items())
            fresh = _with_points(fresh, {x: y for x, y in _points(present).items() if x in same}, script.stem)
        give_seed(fresh.cells, seed)
        stale[path] = fresh
    for path, notebook in stale.items() if write else []:
        replace_master(classroom, path.stem, notebook)
    return [path.relative_to(classroom.root) for path in stale]


def replace_master(classroom: Classroom, lesson: str, notebook: NotebookNode) -> None:
    """With release/ and the gradebook. If those cannot follow, the master is put back."""
    path = classroom.master_path(lesson)
    before = path.read_bytes() if path.exists() else None
    write_whole(path, nbformat.writes(notebook) + "\n")
    try:
        changed = Classroom(classroom.directory)
        update_release(changed, changed.lesson(lesson))
    except BaseException:
        if before is None:
            path.unlink()
            with suppress(OSError):
                path.parent.rmdir()
        else:
            write_whole(path, before)
        raise
