"""Why a near point moves further between two views than a far one."""

from collections.abc import Mapping

from gradschool.show.pictures import ACCENT, FAINT, INK, TINT, Canvas, Picture

_PIXEL, _PIXELS, _FOCAL_LENGTH = 26, 9, 52
_LENSES = {"left": 117.0, "right": 377.0}
_MIDDLE = sum(_LENSES.values()) / 2
_BASELINE = _LENSES["right"] - _LENSES["left"]


def two_cameras(disparities: Mapping[str, int]) -> Picture:
    """Two cameras from above, and a named point midway between them for each disparity: 2, 4, 6 or 8."""
    depths = {name: _FOCAL_LENGTH * _BASELINE / (d * _PIXEL) for name, d in disparities.items()}
    bottom = max(depths.values()) + 20
    seen = {name: [_pixel_hit(lens, depth) for lens in _LENSES.values()] for name, depth in depths.items()}
    canvas = Canvas()

    for side, (camera, lens) in enumerate(_LENSES.items()):
        _image_row(canvas, lens, bottom - _FOCAL_LENGTH, {pixels[side] for pixels in seen.values()})
        canvas.box(lens - 12, bottom, 24, 14, fill=INK, stroke=INK, radius=3)
        canvas.text(lens, bottom + 28, f"{camera} camera", centred=True)

    captions = []
    for number, (name, depth) in enumerate(depths.items()):
        for lens in _LENSES.values():
            canvas.arrow((_MIDDLE, bottom - depth), (lens, bottom), dashed=number % 2 == 1)
        canvas.box(_MIDDLE - 5, bottom - depth - 5, 10, 10, fill=INK, stroke=INK, radius=5)
        canvas.text(_MIDDLE, bottom - depth - 16, name, centred=True, bold=True)
        left, right = seen[name]
        captions.append(f"{name}: x = {left} on the left, {right} on the right. Disparity {left - right}.")
        canvas.text(0, bottom + 58 + 20 * number, captions[-1])
    return canvas.picture(" ".join(["Two cameras side by side, each with a row of pixels.", *captions]))


def _pixel_hit(lens: float, depth: float) -> int:
    return _PIXELS // 2 + round(_FOCAL_LENGTH * (_MIDDLE - lens) / depth / _PIXEL)


def _image_row(canvas: Canvas, lens: float, y: float, hit: set[int]) -> None:
    # Outlined pixels go last, so that no neighbour paints over their border.
    for x in sorted(range(_PIXELS), key=hit.__contains__):
        left = lens + (x - _PIXELS / 2) * _PIXEL
        if x in hit:
            canvas.box(left, y - 5, _PIXEL, 10, fill=TINT, stroke=ACCENT, weight=2.5)
        else:
            canvas.box(left, y - 5, _PIXEL, 10)
        colour = INK if x in hit else FAINT
        canvas.text(left + _PIXEL / 2, y - 16, str(x), centred=True, colour=colour, bold=x in hit)
