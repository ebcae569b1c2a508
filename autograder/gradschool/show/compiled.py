"""Draws the forward and backward graphs that compilation makes, and the tensors saved between them."""

import inspect
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from torch import Tensor
from torch.fx import Graph, Node

from gradschool.show.pictures import ACCENT, FAINT, INK, TINT, WARM, WARM_TINT, Canvas, Picture, text_width

_ROW, _BOX, _TOP, _PADDING, _GAP = 30, 24, 26, 8, 44
_STEP, _AGAIN = "call_function", "  # again"


@dataclass(frozen=True)
class _Line:
    node: Node
    text: str
    recomputed: bool = False


def _trace(f: Callable[..., Any], arguments: tuple[Tensor, ...], recompute: bool) -> list[Graph]:
    # Imported here: it takes a second or more, and most lessons never need it.
    from functorch.compile import aot_function, default_partition, min_cut_rematerialization_partition, nop

    graphs: list[Graph] = []

    def partition(*joint: Any, **options: Any) -> Any:
        halves = (min_cut_rematerialization_partition if recompute else default_partition)(*joint, **options)
        graphs.extend(half.graph for half in halves)
        return halves

    copies = [x.detach().clone().requires_grad_(x.requires_grad) for x in arguments]
    aot_function(f, nop, partition_fn=partition, keep_inference_input_mutations=True)(*copies)
    if not graphs:
        raise ValueError("There is no backward graph, because no result of the function requires grad.")
    return graphs


def _written(value: Any, names: Mapping[str, str]) -> str:
    if isinstance(value, Node):
        return names.get(value.name, "constant")
    if isinstance(value, list | tuple):
        return f"[{', '.join(_written(part, names) for part in value)}]"
    return getattr(value, "__name__", str(value)).removesuffix(".default")


def _statement(node: Node, names: Mapping[str, str]) -> str:
    arguments = [_written(value, names) for value in node.args]
    arguments += [_written(x, names) for x in node.all_input_nodes if x in _keywords(node)]
    if node.target is operator.getitem:
        return f"{_written(node, names)} = {arguments[0]}[{arguments[1]}]"
    function = _written(node.target, names).partition(".")[0].removesuffix("_v2")
    return f"{_written(node, names)} = {function}({', '.join(arguments)})"


def _keywords(node: Node) -> list[Any]:
    return [x for value in node.kwargs.values() for x in (value if isinstance(value, list) else [value])]


def _lines(graph: Graph, names: Mapping[str, str], unreturned: int, earlier: set[str]) -> list[_Line]:
    """The last `unreturned` outputs are the saved tensors, which are drawn apart."""
    lines = []
    for node in graph.nodes:
        if node.op == "placeholder" and node.name not in earlier:
            lines.append(_Line(node, f"input {_written(node, names)}"))
        elif node.op == _STEP:
            again = node.name in earlier
            lines.append(_Line(node, _statement(node, names) + _AGAIN * again, again))
        elif node.op == "output":
            results = node.args[0][: len(node.args[0]) - unreturned]
            lines.append(_Line(node, f"return {_written(results, names)[1:-1]}"))
    return lines


def _draw_column(canvas: Canvas, left: float, title: str, lines: list[_Line]) -> float:
    """Returns its right edge."""
    width = max(map(text_width, [title, *(line.text for line in lines)])) + 2 * _PADDING
    canvas.text(left, 8, title, bold=True)
    for row, line in enumerate(lines):
        top = _TOP + row * _ROW
        if line.recomputed:
            canvas.box(left, top, width, _BOX, fill=WARM_TINT, stroke=WARM, weight=1.5, dashed=True)
        else:
            canvas.box(left, top, width, _BOX, stroke=INK if line.node.op == _STEP else FAINT)
        canvas.text(left + _PADDING, _middle_of(row), line.text, bold=line.node.op != _STEP)
    return left + width


def _names(f: Callable[..., Any], forward: Graph, backward: Graph) -> dict[str, str]:
    """torch names a value after its operator, which gives lines such as `sin_1 = sin(sin)`."""
    inputs = [node.name for node in forward.find_nodes(op="placeholder")]
    names = dict(zip(inputs, inspect.signature(f).parameters, strict=False))
    for graph, op, prefix in [
        (forward, _STEP, "h"),
        (backward, "placeholder", "grad_y"),
        (backward, _STEP, "g"),
    ]:
        new = [node.name for node in graph.nodes if node.op == op and node.name not in names]
        numbered = op == _STEP or len(new) > 1
        names |= {name: prefix + str(number) * numbered for number, name in enumerate(new, start=1)}
    return names


def _draw_saved(
    canvas: Canvas, right: float, saved: Mapping[Node, str], first: list[_Line], second: list[_Line]
) -> float:
    """Between the forward graph, whose edge is at `right`, and the backward graph, whose edge it returns."""
    left, width = right + _GAP, max(map(text_width, ["nothing", *saved.values()])) + _PADDING
    canvas.text(left + width / 2, 8, "saved", centred=True, bold=True)
    if not saved:
        canvas.text(left + width / 2, _middle_of(0), "nothing", centred=True)
    for node, label in saved.items():
        y = _middle_of([line.node.name for line in first].index(node.name))
        canvas.arrow((right, y), (left, y))
        canvas.box(left, y - _BOX / 2, width, _BOX, fill=TINT, stroke=ACCENT, weight=2, radius=_BOX / 2)
        canvas.text(left + width / 2, y, label, centred=True, bold=True)
        for row in (row for row, line in enumerate(second) if line.node in node.users):
            canvas.arrow((left + width, y), (left + width + _GAP, _middle_of(row)))
    return left + width + _GAP


def _middle_of(row: int) -> float:
    return _TOP + row * _ROW + _BOX / 2


def compiled_graphs(
    f: Callable[..., Any], /, *arguments: Tensor, recompute: bool = True, forward_only: bool = False
) -> Picture:
    """What `torch.compile` makes of `f(*arguments)`. Without `recompute`, it saves what eager mode would."""
    forward, backward = _trace(f, arguments, recompute)
    names, in_forward = _names(f, forward, backward), {node.name for node in forward.nodes}
    saved = {x: names[x.name] for x in backward.find_nodes(op="placeholder") if x.name in in_forward}
    first, second = _lines(forward, names, len(saved), set()), _lines(backward, names, 0, in_forward)
    listings = ["; ".join(line.text for line in lines) for lines in (first, second)]

    canvas = Canvas()
    right = _draw_column(canvas, 0, "forward graph", first)
    if forward_only:
        return canvas.picture(f"Forward graph: {listings[0]}.")
    _draw_column(canvas, _draw_saved(canvas, right, saved, first, second), "backward graph", second)
    note = f"Saved tensors: {len(saved)}. Recomputed steps: {sum(line.recomputed for line in second)}."
    canvas.text(0, _middle_of(max(len(first), len(second))), note)
    return canvas.picture(
        f"Forward graph: {listings[0]}. Saved: {', '.join(saved.values()) or 'nothing'}. "
        f"Backward graph: {listings[1]}. {note}"
    )
