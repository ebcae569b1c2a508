"""Works out which lesson a notebook is from what it holds, whatever its name and metadata say."""

from collections.abc import Iterable

from gradschool.cells import marker_of
from gradschool.grading import pycode
from gradschool.grading.blueprint import Blueprint
from gradschool.grading.reading import Cell


def identify(cells: list[Cell], blueprints: Iterable[Blueprint]) -> Blueprint | None:
    markers = filter(
        None, (marker_of(line) for cell in cells for line in cell.source.splitlines() if ": " in line)
    )
    ids = {marker.grade_id for marker in markers} | {cell.grade_id for cell in cells}
    ids = {grade_id for grade_id in ids if not grade_id.startswith("setup-")}
    shared = {blueprint: len(ids & blueprint.by_id.keys()) for blueprint in blueprints}
    if not any(shared.values()):
        names = {name for cell in cells if cell.is_code for name in pycode.binds(cell.source)}
        shared = {blueprint: len(names & blueprint.answer_binding.keys()) for blueprint in shared}
    return max(shared, key=shared.__getitem__) if any(shared.values()) else None
