"""Where gradients fall in the range of `float16`, as the loss scale changes."""

import math

from torch import Tensor

from gradschool.show.pictures import ACCENT, FAINT, TINT, WARM, WARM_TINT, Canvas, Picture
from gradschool.show.widgets import explore

# The axis, in powers of two. Anything beyond an end is counted in the last bar.
_LOWEST, _HIGHEST = -44, 32
# Values are rounded to the nearest float16, so these are half its smallest value, and about its largest.
_UNDERFLOW, _OVERFLOW = -25, 16
_BAR, _TOP, _HEIGHT = 10, 52, 120


def _position(power: float) -> float:
    return (power - _LOWEST) * _BAR


def scaled_gradients(gradients: Tensor, power: int) -> Picture:
    """A histogram of `gradients * 2**power`. The counts come from a real conversion to `float16`."""
    sizes = gradients.detach().cpu().double().abs().flatten() * 2.0**power
    sizes = sizes[sizes > 0]
    rounded = sizes.half()
    zero, infinite = int((rounded == 0).sum()), int(rounded.isinf().sum())
    bars = (sizes.log2().floor().clamp(_LOWEST, _HIGHEST - 1) - _LOWEST).long().bincount().tolist()

    canvas, bottom = Canvas(), _TOP + _HEIGHT
    title = f"{len(sizes)} gradients, with a loss scale of 2**{power} = {2**power}"
    canvas.text(0, 8, title, bold=True)
    regions = [
        (_LOWEST, _UNDERFLOW, f"become 0: {zero}"),
        (_UNDERFLOW, _OVERFLOW, f"fit in float16: {len(sizes) - zero - infinite}"),
        (_OVERFLOW, _HIGHEST, f"become inf: {infinite}"),
    ]
    for low, high, label in regions:
        left, width, fits = _position(low), (high - low) * _BAR, low == _UNDERFLOW
        canvas.box(left, _TOP - 24, width, _HEIGHT + 24, dashed=not fits)
        canvas.text(left + width / 2, _TOP - 11, label, centred=True)
    for low, count in enumerate(bars, start=_LOWEST):
        if count:
            fill, stroke = (TINT, ACCENT) if _UNDERFLOW <= low < _OVERFLOW else (WARM_TINT, WARM)
            height = max(2, math.floor((_HEIGHT - 4) * count / max(bars)))
            canvas.box(_position(low), bottom - height, _BAR, height, fill=fill, stroke=stroke)
    for exponent in range(-12, 10, 3):
        x = _position(exponent * math.log2(10))
        canvas.box(x, bottom, 0.5, 5)
        canvas.text(x, bottom + 16, f"1e{exponent}" if exponent else "1", centred=True, colour=FAINT)
    canvas.text(_position((_LOWEST + _HIGHEST) / 2), bottom + 36, "size of the scaled gradient", centred=True)
    return canvas.picture(f"A histogram of {title}. {'; '.join(label for *_, label in regions)}.")


def loss_scale_explorer(gradients: Tensor) -> None:
    explore(lambda power_of_2: scaled_gradients(gradients, power_of_2), power_of_2=range(41))
