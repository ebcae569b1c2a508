"""Widgets that show where a gradient goes."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor
from torch.autograd.functional import jacobian, vjp

from gradschool.show.grids import Grid, grids
from gradschool.show.pictures import Picture
from gradschool.show.widgets import explore

Operation = Callable[[Tensor], Tensor]


def vector_jacobian(f: Operation, x: Tensor) -> None:
    """A slider for each entry of the upstream gradient of `y = f(x)`, both vectors."""
    from ipywidgets import IntSlider

    matrix = jacobian(f, x)

    def draw(**sliders: int) -> Picture:
        v = matrix.new_tensor(list(sliders.values()))
        terms = [f"{weight:g} × row {i}" for i, weight in enumerate(v.tolist()) if weight]
        return grids(
            Grid("v", v[:, None], v[:, None] != 0),
            Grid("Jacobian: a row per y[i]", matrix, (v[:, None] != 0).expand_as(matrix)),
            Grid("x.grad after y.backward(v)", vjp(f, x, v)[1]),
            caption=f"x.grad = {' + '.join(terms) or 0}",
        )

    sliders = {
        f"v{i}": IntSlider(int(i == 0), min=-3, max=3, description=f"v[{i}]") for i in range(len(matrix))
    }
    explore(draw, **sliders)


def routes(x: Tensor, operations: Mapping[str, Operation]) -> None:
    """Choose an operation and an entry of its output; see which entries of `x` its gradient reaches."""
    from ipywidgets import Dropdown, IntSlider

    sizes = {name: f(x).numel() for name, f in operations.items()}
    menu = Dropdown(options=list(operations), description="y =")
    slider = IntSlider(0, max=sizes[menu.value] - 1, description="entry of y")
    menu.observe(lambda _: setattr(slider, "max", sizes[menu.value] - 1), names="value")

    def draw(operation: str, entry: int) -> Picture:
        f = operations[operation]
        y = f(x)
        chosen = (torch.arange(y.numel(), device=y.device) == entry).reshape(y.shape)
        gradient = vjp(f, x, chosen.to(y.dtype))[1]
        reached = ", ".join(f"x{index}" for index in gradient.nonzero().tolist()) or "no entry of x"
        return grids(
            Grid("x", x, gradient != 0),
            Grid("y", y, chosen),
            Grid("x.grad", gradient, gradient != 0),
            caption=f"A gradient of 1 at y{chosen.nonzero()[0].tolist()} reaches {reached}.",
        )

    explore(draw, operation=menu, entry=slider)
