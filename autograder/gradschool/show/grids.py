"""Small tensors side by side, as grids of numbers."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from gradschool.show.pictures import ACCENT, FAINT, INK, TINT, Canvas, Picture, text_width

MOST_ROWS, MOST_COLUMNS = 12, 12
_ROW_HEIGHT, _TITLE_HEIGHT, _GAP, _PAGE_WIDTH = 26, 24, 28, 820


@dataclass(frozen=True)
class Grid:
    title: str
    values: Tensor
    # Entries to draw attention to, as a boolean tensor of the same shape.
    outlined: Tensor | None = None


def _rows_and_columns(values: Tensor) -> tuple[int, int]:
    return math.prod(values.shape[:-1]), values.shape[-1] if values.ndim else 1


def fits(values: Tensor) -> bool:
    """Whether a grid would show every entry."""
    rows, columns = _rows_and_columns(values)
    return 0 < rows <= MOST_ROWS and 0 < columns <= MOST_COLUMNS


def _table(values: Tensor) -> list[list[float]]:
    return values.detach().reshape(_rows_and_columns(values))[:MOST_ROWS, :MOST_COLUMNS].tolist()


def label_of(value: float) -> str:
    return str(value) if isinstance(value, int) else f"{value + 0.0:.3g}"


def draw_entry(
    canvas: Canvas, x: float, y: float, width: float, height: float, label: str, *, marked: bool
) -> None:
    if marked:
        canvas.box(x, y, width, height, fill=TINT, stroke=ACCENT, weight=2.5)
    else:
        canvas.box(x, y, width, height)
    colour = FAINT if label == "0" and not marked else INK
    canvas.text(x + width / 2, y + height / 2, label, centred=True, colour=colour, bold=marked)


class _Panel:
    def __init__(self, grid: Grid) -> None:
        values = grid.values
        self.labels = [[label_of(value) for value in row] for row in _table(values)]
        self.marks = _table(torch.zeros(values.shape) if grid.outlined is None else grid.outlined)
        self.title = (
            grid.title if values.ndim <= 2 and fits(values) else f"{grid.title} {tuple(values.shape)}"
        )
        if values.numel() and not fits(values):
            self.title += ", first entries"
        self.cell = max([34.0] + [text_width(label) + 12 for row in self.labels for label in row])
        self.width = max([text_width(self.title)] + [self.cell * len(row) for row in self.labels])
        self.height = _TITLE_HEIGHT + _ROW_HEIGHT * len(self.labels)

    def draw(self, canvas: Canvas, left: float, top: float) -> None:
        canvas.text(left, top + 8, self.title, bold=True)
        entries = [
            (bool(self.marks[i][j]), left + j * self.cell, top + _TITLE_HEIGHT + i * _ROW_HEIGHT, label)
            for i, row in enumerate(self.labels)
            for j, label in enumerate(row)
        ]
        # Outlined entries go last, so that no neighbour paints over their border.
        for marked, x, y, label in sorted(entries):
            draw_entry(canvas, x, y, self.cell, _ROW_HEIGHT, label, marked=marked)

    def __str__(self) -> str:
        return f"{self.title}: [{'; '.join(' '.join(row) for row in self.labels)}]"


def grids(*items: Grid, caption: str = "") -> Picture:
    canvas, panels = Canvas(), [_Panel(item) for item in items]
    left = top = bottom = 0.0
    for panel in panels:
        if left and left + panel.width > _PAGE_WIDTH:
            left, top = 0, bottom + _GAP / 2
        panel.draw(canvas, left, top)
        left, bottom = left + panel.width + _GAP, max(bottom, top + panel.height)
    for number, line in enumerate(caption.splitlines(), start=1):
        canvas.text(0, bottom + 20 * number, line)
    return canvas.picture(". ".join(filter(None, [*map(str, panels), caption])))


def tensors(titled: dict[str, Tensor] | None = None, /, **named: Tensor) -> Picture:
    """`tensors(x=x, y=y)`, or `tensors({"x.grad": x.grad})` for a title that is not a name."""
    return grids(*(Grid(title, values) for title, values in {**(titled or {}), **named}.items()))
