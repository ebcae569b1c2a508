"""A lesson's sections and exercises, and the teaching that lies between them."""

import copy
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

from nbformat import NotebookNode
from nbgrader import utils

from gradschool.cells import Role, marker_of
from gradschool.lessons.catalog import exercises_of
from gradschool.lessons.timing import SECTION, sitting_starts, without_note


@dataclass(eq=False)
class Piece:
    """A cell, or the part of a cell of prose that lies in one section."""

    cell: NotebookNode
    text: str
    heading: str = ""
    # The exercise whose prompt, answer or test it is, or lies between.
    exercise: str = ""

    @property
    def code(self) -> str:
        return self.text if self.cell.cell_type == "code" else ""

    @cached_property
    def is_setup(self) -> bool:
        return bool(self.code) and utils.is_locked(self.cell) and not self.is_work

    @cached_property
    def is_work(self) -> bool:
        """An answer, a test or a task."""
        return utils.is_solution(self.cell) or utils.is_grade(self.cell) or utils.is_task(self.cell)

    @property
    def serves(self) -> list[str]:
        """The instructor's own exercises that it was added in front of."""
        return self.cell.metadata.get("gradschool", {}).get("serves", [])

    def __str__(self) -> str:
        line = self.text.strip().partition("\n")[0]
        return line if len(line) <= 80 else f"{line[:77]}..."


@dataclass(eq=False)
class Section:
    # Empty for what comes before the first heading.
    heading: str
    sitting: int
    pieces: list[Piece] = field(default_factory=list)

    @property
    def exercises(self) -> list[str]:
        return list(dict.fromkeys(x.exercise for x in self.pieces if x.exercise))

    def runs(self) -> list[tuple[str, list[Piece]]]:
        """Each exercise under its name, and under "" the teaching before, between and after them."""
        stock = (x for x in self.pieces if x.exercise or not x.serves)
        return [(name, list(run)) for name, run in groupby(stock, key=lambda x: x.exercise)]


def _owners(master: NotebookNode) -> dict[int, str]:
    ids = [cell.metadata.get("nbgrader", {}).get("grade_id") for cell in master.cells]
    owners: dict[int, str] = {}
    for name in (x.name for x in exercises_of(master)):
        places = [ids.index(x) for role in ("prompt", "answer", "test") if (x := f"{role}-{name}") in ids]
        owners |= {place: name for place in range(min(places), max(places)) if place not in owners}
        owners |= dict.fromkeys(places, name)
    for place, cell in enumerate(master.cells):
        marker = marker_of(cell.source)
        # One that was made in nbgrader's panel is an exercise of its own, wherever it lies.
        is_ours = marker and marker.role in (Role.ANSWER, Role.TEST) and marker.grade_id == ids[place]
        if Piece(cell, "").is_work and not (is_ours and place in owners):
            owners[place] = f"nbgrader:{ids[place]}"
    return owners


def sections_of(master: NotebookNode) -> list[Section]:
    """They hold all of its text but the notes on sittings."""
    owners, starts = _owners(master), sitting_starts(master.cells)
    sections = [Section("", 1)]
    for place, cell in enumerate(master.cells):
        if place in owners or cell.cell_type != "markdown":
            sections[-1].pieces.append(Piece(cell, cell.source, exercise=owners.get(place, "")))
            continue
        for text in filter(None, SECTION.split(without_note(cell.source))):
            heading = text.partition("\n")[0][3:].strip() if text.startswith("## ") else ""
            if heading:
                sections.append(Section(heading, 1 + sum(start <= place for start in starts)))
            sections[-1].pieces.append(Piece(cell, text, heading))
    return sections


def cells_from(pieces: list[Piece]) -> list[NotebookNode]:
    cells = []
    for _, parts in groupby(pieces, key=lambda x: id(x.cell)):
        first, *others = parts
        cells.append(cell := copy.deepcopy(first.cell))
        text = "".join(x.text for x in (first, *others))
        cell.source = text if text == cell.source else text.rstrip()
    return cells
