"""A widget that pads a vector, and folds the gradient back."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.functional import jacobian

from gradschool.show.pictures import FAINT, INK, PAPER, WARM, WARM_TINT, Canvas, Picture
from gradschool.show.widgets import explore

MODES = ["reflect", "replicate", "circular", "constant"]
_CELL_WIDTH, _CELL_HEIGHT, _LABEL_WIDTH, _LINE = 46, 26, 70, 20
_TOP = {"x": 22, "y": 58, "grad_y": 108, "x.grad": 204}


def pad_explorer(x: Tensor) -> None:
    """Choose a mode and two widths for the vector `x`; see where each entry of the gradient goes."""
    from ipywidgets import IntSlider

    # Within these, every mode works: none can copy more entries than a crop leaves.
    least, most = -1 if len(x) > 2 else 0, len(x) - 1

    def slider(name: str, width: int) -> IntSlider:
        return IntSlider(min(width, most), min=least, max=most, description=name)

    explore(
        lambda mode, left, right: pad_picture(x, mode, left, right),
        mode=MODES,
        left=slider("left", 2),
        right=slider("right", 1),
    )


def pad_picture(x: Tensor, mode: str, left: int, right: int) -> Picture:
    """One frame of the explorer. The arrows are the nonzero entries of the pad's Jacobian."""

    def pad(vector: Tensor) -> Tensor:
        return F.pad(vector[None], (left, right), mode=mode)[0]

    y, matrix = pad(x), jacobian(pad, x)
    grad_y = 10 * torch.arange(1, len(y) + 1, dtype=x.dtype, device=x.device)
    rows = {"x": x, "y": y, "grad_y": grad_y, "x.grad": grad_y @ matrix}
    # The column at which each row starts, so that an entry of y stands under its original.
    starts = {name: max(left if name.startswith("x") else -left, 0) for name in rows}

    def middle(name: str, entry: int) -> float:
        return _LABEL_WIDTH + (starts[name] + entry + 0.5) * _CELL_WIDTH

    def is_padding(name: str, entry: int) -> bool:
        return name in ("y", "grad_y") and not 0 <= entry - left < len(x)

    canvas, title = Canvas(), f'y = F.pad(x, ({left}, {right}), mode="{mode}")'
    canvas.text(0, 6, title, bold=True)
    for name, values in rows.items():
        canvas.text(0, _TOP[name] + _CELL_HEIGHT / 2, name, bold=True)
        for entry, value in enumerate(values.tolist()):
            _draw_cell(canvas, middle(name, entry), _TOP[name], value, padding=is_padding(name, entry))
    for output, source in matrix.nonzero().tolist():
        start, end = middle("grad_y", output), middle("x.grad", source)
        # Arrows that share an entry land side by side, each on the side that it comes from.
        end += max(-14.0, min(14.0, 7 * (start - end) / _CELL_WIDTH))
        canvas.arrow(
            (start, _TOP["grad_y"] + _CELL_HEIGHT), (end, _TOP["x.grad"]), dashed=is_padding("y", output)
        )
    caption = _caption(matrix, grad_y)
    for number, line in enumerate(caption, start=1):
        canvas.text(0, _TOP["x.grad"] + _CELL_HEIGHT + _LINE * number, line)
    described = [f"{name}: [{_numbers(values, ' ')}]" for name, values in rows.items()]
    return canvas.picture(". ".join([title, *described, " ".join(caption)]))


def _draw_cell(canvas: Canvas, middle: float, top: float, value: float, *, padding: bool) -> None:
    fill, stroke = (WARM_TINT, WARM) if padding else (PAPER, FAINT)
    left = middle - _CELL_WIDTH / 2 + 1
    canvas.box(left, top, _CELL_WIDTH - 2, _CELL_HEIGHT, fill=fill, stroke=stroke, dashed=padding)
    canvas.text(middle, top + _CELL_HEIGHT / 2, f"{value:g}", centred=True, colour=INK if value else FAINT)


def _numbers(values: Tensor, separator: str) -> str:
    return separator.join(f"{value:g}" for value in values.tolist())


def _caption(matrix: Tensor, grad_y: Tensor) -> list[str]:
    """A sentence for each gradient that does not simply go straight back."""
    lines = []
    for entry, column in enumerate(matrix.T):
        shares = grad_y[column != 0]
        if len(shares) > 1:
            lines.append(f"x[{entry}] was read {len(shares)} times, and gets {_numbers(shares, ' + ')}.")
        elif not len(shares):
            lines.append(f"x[{entry}] was cropped away, and gets 0.")
    if len(dropped := grad_y[~matrix.any(1)]):
        lines.append(f"The padding came from no entry of x. Dropped: {_numbers(dropped, ', ')}.")
    return lines or ["Each entry was read once, and gets one gradient."]
