"""Explains the error that ended the block, where it was not raised by a backward pass that was watched."""

import traceback
from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from gradschool import torch_internals as internals
from gradschool.diagnosis.torch_errors import TorchError, is_about_an_earlier_write, operator_named_in
from gradschool.tracing import source
from gradschool.tracing.cuts import CutChecks
from gradschool.tracing.findings import some_of
from gradschool.tracing.function_calls import code_of, definition_line
from gradschool.tracing.known_errors import KNOWN_ERRORS
from gradschool.tracing.leaves import Leaves
from gradschool.tracing.operators import Call
from gradschool.tracing.parameters import why_no_gradient
from gradschool.tracing.places import Place
from gradschool.tracing.reporter import Level, Reporter
from gradschool.tracing.sites import Site, Sites
from gradschool.tracing.tape import Tape
from gradschool.tracing.tensors import flattened, storage_of

_REFUSED_VIEWS = (
    TorchError.VIEW_FROM_HOOK,
    TorchError.VIEW_FROM_FUNCTION,
    TorchError.ONE_OF_SEVERAL_VIEWS,
    TorchError.VIEW_FROM_NO_GRAD,
)


def _variables(error: BaseException) -> Iterator[Any]:
    """Of the frames that the error passed through, innermost first."""
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        yield from list(frame.f_locals.values())


class ErrorChecks:
    def __init__(self, tape: Tape, reporter: Reporter, sites: Sites, leaves: Leaves, cuts: CutChecks) -> None:
        self._tape, self._reporter, self._sites, self._leaves, self._cuts = (
            tape,
            reporter,
            sites,
            leaves,
            cuts,
        )
        self._inference: WeakKeyDictionary[Any, Site] = WeakKeyDictionary()

    def after(self, call: Call) -> None:
        if torch.is_inference_mode_enabled() and not call.written:
            for storage in filter(lambda x: x is not None, map(storage_of, call.outputs)):
                self._inference.setdefault(storage, call.site)

    def explain(self, error: BaseException, nodes: list[tuple[str, Site]]) -> bool:
        """Returns whether the error is a known one. `nodes` are those of the pass that raised it, if any."""
        known, site = TorchError.of(error), self._sites.raised(error)
        if known not in KNOWN_ERRORS:
            return False
        (kind, message), at = KNOWN_ERRORS[known], site
        if known in _REFUSED_VIEWS and self._tape.last_write and is_about_an_earlier_write(error):
            at = self._tape.last_write.site
        elif known is TorchError.INFERENCE_TENSOR and (made := self._inference_tensor(error)):
            at = source.switch_around(made, "inference_mode") or made
            return self._add(kind, message, at, made.where("Made"), site.where("Used"))
        elif known is TorchError.DDP_UNUSED:
            at, message = self._unused_in_ddp(error, site) or (site, message)
        elif known in (TorchError.DDP_TWICE, TorchError.REENTRANT_CHECKPOINT):
            outside = (x.used for x in self._leaves.kept if x.used and x.used.direct and not x.used.module)
            at = next((x for name, x in nodes if name == "CheckpointFunction"), None) or next(outside, site)
        elif known is TorchError.COMPILED_TWICE:
            at = source.wrapping_behind(self._sites.compiled_call or site, "compile")
        elif known is TorchError.NO_GRAPH:
            at = next(
                (x.switched for x in self._leaves.kept if x.switched and not x.requires_grad), None
            ) or source.freeze_before(site)
        elif known is TorchError.NO_FORMULA:
            name = operator_named_in(error)
            at = next((x for made, x in nodes if name.rpartition("::")[2] in made), site)
            if code_of(function := internals.custom_operator_function(name)):
                return self._add(kind, message, definition_line(function, "custom_op"), at.where("Called"))
        elif known is TorchError.OPERATOR_ALIASES:
            if code_of(function := internals.custom_operator_function(str(error).partition(" ")[0])):
                at = source.return_of_an_argument(definition_line(function, "custom_op"))
        elif known is TorchError.GRADCHECK:
            report = self._reporter.report
            if cause := next(iter(report.findings + report.suspicions), None):
                return self._add(
                    cause.kind, cause.message, Site(cause.stack), site.where("`gradcheck` failed")
                )
        return self._add(kind, message, at, site.where("The error was raised"))

    def _add(self, kind: str, message: str, at: Site, *related: Place) -> bool:
        self._reporter.add(Level.RAISED, kind, message, at, [x for x in related if x[:2] != at.place[:2]])
        return True

    def _inference_tensor(self, error: BaseException) -> Site | None:
        """Autograd refuses it before any operator runs, so it is looked for near the line that failed."""
        for value in _variables(error):
            held = (
                [*vars(value).values(), *value.buffers(recurse=False)]
                if isinstance(value, nn.Module)
                else [value]
            )
            for tensor in flattened([x for x in held if isinstance(x, Tensor)]):
                if (storage := storage_of(tensor)) is not None and storage in self._inference:
                    return self._inference[storage]
        return next(reversed(list(self._inference.values())), None)

    def _unused_in_ddp(self, error: BaseException, site: Site) -> tuple[Site, str] | None:
        model = next(
            (x for x in _variables(error) if isinstance(x, nn.parallel.DistributedDataParallel)), None
        )
        frozen = (
            [self._leaves.of(x) for x in model.parameters() if not x.requires_grad]
            if model is not None
            else []
        )
        named = model.module.named_parameters() if model is not None else ()
        leaves = {name: self._leaves.of(x) for name, x in named if x.requires_grad}
        latest = max((leaf.last_pass for leaf in leaves.values()), default=0)
        if not (unused := {name: x for name, x in leaves.items() if x.last_pass < latest or not latest}):
            late = next((x.switched for x in frozen if x.switched), None)
            message = (
                "This freezes parameters after DDP has begun to wait for their gradients.\n"
                "Freeze them before you wrap the model."
            )
            return (late, message) if late else None
        first, names = next(iter(unused.values())), some_of(list(unused))
        if cut := self._cuts.behind(first):
            at, why = cut.site, f"`{cut.how}` cuts the graph here, so no gradient reaches {names}."
        elif first.passes:
            at = source.wrapping_behind(site, "DistributedDataParallel", "DDP")
            why = f"The forward pass uses {names} in some steps only."
        else:
            at, why = why_no_gradient(first, site, self._leaves.last_loss)
        why = why.partition("\n")[0].replace("{}", names)
        return at, f"{why} {KNOWN_ERRORS[TorchError.DDP_UNUSED][1]}"
