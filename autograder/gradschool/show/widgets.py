"""Controls above a picture that follows them."""

from collections.abc import Callable
from typing import Any

from gradschool.show.pictures import Picture


def explore(draw: Callable[..., Picture], /, **controls: Any) -> None:
    """Shows `draw(**values)`, and draws it again whenever a control moves.

    A control is an ipywidgets widget, a `range` (a slider) or a list (a menu).
    """
    import ipywidgets
    from IPython.display import display

    widgets = {name: _widget(name, control) for name, control in controls.items()}

    def frame() -> Picture:
        return draw(**{name: widget.value for name, widget in widgets.items()})

    display(ipywidgets.Box(list(widgets.values()), layout={"flex_flow": "row wrap"}))
    # An ordinary output, not a widget's: it is saved with the notebook and needs no kernel to be read.
    handle = display(frame(), display_id=True)
    if handle is not None:
        for widget in widgets.values():
            widget.observe(lambda _: handle.update(frame()), names="value")


def _widget(name: str, control: Any) -> Any:
    import ipywidgets

    common = {"description": name.replace("_", " "), "style": {"description_width": "initial"}}
    if isinstance(control, range):
        return ipywidgets.IntSlider(control[0], min=control[0], max=control[-1], step=control.step, **common)
    if isinstance(control, list):
        return ipywidgets.Dropdown(options=control, **common)
    return control
