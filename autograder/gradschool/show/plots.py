"""Line plots, told apart by dash and marker as well as by colour."""

from collections.abc import Mapping, Sequence
from itertools import cycle

from gradschool.show.pictures import ACCENT, INK, WARM, Picture

_STYLES = [(ACCENT, "-", "o"), (WARM, "--", "s"), (INK, ":", "^"), ("#2e7d4f", "-.", "D")]


def lines(
    x: Sequence[float],
    curves: Mapping[str, Sequence[float]],
    *,
    xlabel: str,
    ylabel: str,
    alt: str,
    log: bool = False,
) -> Picture:
    """One line for each entry of `curves`. With `log`, both axes are logarithmic."""
    # Imported here: it takes a good part of a second, and grading draws no plots.
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.2, 3), layout="constrained", facecolor="white")
    axes = figure.subplots()
    for (label, y), (colour, dash, marker) in zip(curves.items(), cycle(_STYLES)):
        every = max(1, len(x) // 12)
        axes.plot(x, y, label=label, color=colour, linestyle=dash, marker=marker, markevery=every, ms=4)
    scale = "log" if log else "linear"
    axes.set(xlabel=xlabel, ylabel=ylabel, xscale=scale, yscale=scale)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, loc="outside right upper")
    return Picture.of_figure(figure, alt)
