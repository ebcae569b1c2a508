"""A small made-up class to try grading on."""

import json
import zipfile
from pathlib import Path

import nbformat
from nbformat import NotebookNode, v4

from gradschool.cells import WRITTEN_STUB, Role, marker_of
from gradschool.lessons.catalog import find_lesson
from gradschool.lessons.solutions import solution_in

LESSON = "02_indexing"
_MISTAKES = {
    "flip_backward": (
        "def flip_backward(grad_y, x, dims):\n    return grad_y.flip([d for d in (0, 1) if d in dims])"
    ),
    "lookup_backward": (
        "def lookup_backward(grad_y, table, index):\n"
        "    grad = torch.zeros_like(table)\n    grad[index] += grad_y\n    return grad"
    ),
}
_CANVAS_SHEET = """\
Student,ID,SIS Login ID,Lesson 1 (7)
    Points Possible,,,27.00
"Sample, Prompt",101,prompt,
"Sample, Late",102,late,
"Sample, Absent",103,absent,
"Sample, Pair One",104,pair1,
"Sample, Pair Two",105,pair2,
"Sample, Brief",106,brief,
"Sample, Damaged",107,damaged,
"""


def answered(lesson: str, *, solve: bool = False, **answers: str) -> NotebookNode:
    """The student version, with every reference solution if `solve`, and with `answers` in their cells."""
    found = find_lesson(lesson)
    notebook = nbformat.read(found.path("release"), as_version=4)
    for cell in notebook.cells:
        if (marker := marker_of(cell.source)) and marker.role == Role.ANSWER:
            reference = solution_in(found.cell(*marker).source).text
            if text := answers.get(marker.name, reference if solve else None):
                cell.source = f"{cell.source.splitlines()[0]}\n{text}"
    return notebook


def add_sample_submissions(root: Path) -> None:
    stripped, crashing = answered(LESSON, solve=True), answered(LESSON, solve=True)
    for cell in stripped.cells:
        cell.metadata = {}
    crashing.cells.insert(4, v4.new_code_cell("import os\nos._exit(1)"))
    solved, usual = json.dumps(answered(LESSON, solve=True)), f"{LESSON}.ipynb"
    for student, name, text in [
        ("all_correct", usual, solved),
        ("two_mistakes", usual, json.dumps(answered(LESSON, solve=True, **_MISTAKES))),
        ("untouched", usual, json.dumps(answered(LESSON))),
        ("renamed_file", f"{LESSON} (1).ipynb", solved),
        ("no_metadata", usual, json.dumps(stripped)),
        ("crashing_cell", usual, json.dumps(crashing)),
        ("cut_short", usual, solved[:9000]),
    ]:
        folder = root / "submitted" / student / LESSON
        folder.mkdir(parents=True)
        (folder / name).write_text(text, encoding="utf-8")


def add_sample_download(root: Path) -> None:
    """What Canvas would give for another lesson. Two of its written answers need marking."""
    written = next(x.name for x in find_lesson("01").exercises if x.written)
    blank = {written: WRITTEN_STUB}
    solved = json.dumps(answered("01", solve=True, **blank))
    wrong = json.dumps(answered("01", solve=True, cube_slope="cube_slope = lambda x: -3 * x**2", **blank))
    brief = answered("01", solve=True, **{written: "They should use a random upstream gradient."})
    with zipfile.ZipFile(root / "sample-canvas.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sampleprompt_101_9001_01_graph.ipynb", solved)
        archive.writestr("samplelate_LATE_102_9002_01_graph-1.ipynb", wrong)
        archive.writestr("samplepairone_104_9004_01_graph.ipynb", json.dumps(answered("01", solve=True)))
        archive.writestr("samplebrief_106_9006_homework.ipynb", json.dumps(brief))
        archive.writestr("sampledamaged_107_9007_01_graph.ipynb", solved[:9000])
    (root / "sample-pairs.csv").write_text("pair1,pair2\n", encoding="utf-8")
    (root / "sample-canvas.csv").write_text(_CANVAS_SHEET, encoding="utf-8")
