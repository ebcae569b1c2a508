"""What a test demands of an operator made with `torch.library.custom_op`."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch.library import CustomOpDef

from gradschool import torch_internals as internals
from gradschool.check.common_errors import naming_locals_of_forward
from gradschool.check.devices import CPU, copy_to, dry_run_on_meta, tensors_in
from gradschool.check.tester import Case, Tester
from gradschool.diagnosis.failure import Failure
from gradschool.diagnosis.wording import type_of
from gradschool.functions import as_tuple
from gradschool.show.errors import without_reports


def require_operator(candidate: Any) -> None:
    if not isinstance(candidate, CustomOpDef):
        detail = f"It should be the result of `custom_op`, but it is {type_of(candidate)}."
        raise Failure("not_an_operator", detail, message="it is not a custom operator.")
    if name := internals.replaced_name(candidate):
        detail = f"Two definitions use the name `{name}`. Give each its own name, and run both cells again."
        raise Failure("operator_replaced", detail, message="a later definition has replaced this operator.")


def declared_writes(operator: CustomOpDef) -> set[str]:
    arguments = internals.schema_of_operator(operator).arguments
    return {x.name for x in arguments if x.alias_info and x.alias_info.is_write}


def watched(routine: Callable[..., Any]) -> Callable[..., Any]:
    """For a routine in a set-up cell, so that `calls_of` can tell whether an answer uses it."""
    records: list[list[tuple[Any, ...]]] = []

    @wraps(routine)
    def noting(*arguments: Any, **keywords: Any) -> Any:
        for calls in records:
            calls.append((*arguments, *keywords.values()))
        return routine(*arguments, **keywords)

    vars(noting)["records"] = records
    return noting


@contextmanager
def calls_of(routine: Any) -> Iterator[list[tuple[Any, ...]]]:
    """Collects the arguments of each call of a `watched` routine."""
    if not hasattr(routine, "records"):
        detail = "Remove your own definition, and run the set-up cell again."
        raise Failure(
            "routine_replaced", detail, message="the routine from the set-up cell has been replaced."
        )
    routine.records.append([])
    try:
        yield routine.records[-1]
    finally:
        routine.records.pop()


class _CopiesToCpu(internals.DispatchMode):
    """Lets code that copies a `meta` tensor to the CPU go on, with zeros for its values."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is internals.TO_COPY and args[0].is_meta and kwargs.get("device") == CPU:
            return torch.zeros(args[0].shape, dtype=kwargs.get("dtype") or args[0].dtype)
        return func(*args, **kwargs)


def require_any_device(t: Tester, operator: CustomOpDef, /, **inputs: Any) -> None:
    """The kernel would work on a GPU. A call of the operator on `meta` cannot show that: it runs the fake."""
    _as_case(t, inputs, lambda *arguments: _require_any_device(operator, arguments, {}))


def _require_any_device(operator: CustomOpDef, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
    if not internals.has_kernel_for(operator, "cuda"):
        raise Failure("cpu_only", message="`device_types=` leaves an operator with no kernel for a GPU.")
    kernel = partial(internals.parts_of_operator(operator)[0], **keywords)

    def on(device: torch.device) -> Any:
        with _CopiesToCpu(), torch.no_grad():
            return kernel(*copy_to(device, arguments))

    try:
        dry_run_on_meta(on)
    except Failure as failure:
        failure.detail += "\nA tensor that comes from NumPy is on the CPU. Move it with `.to(x.device)`."
        raise


def _as_case(t: Tester, inputs: dict[str, Any], require: Callable[..., Any]) -> None:
    """So that a failure describes the inputs, and goes through the test's diagnoses."""
    t.call(lambda *arguments: [require(*arguments)], **inputs)


def formula(t: Tester, operator: CustomOpDef, *, like: Callable[..., Any]) -> Case:
    """As `t.custom_function`, for what was given to `register_autograd`; then through the operator itself."""
    kernel, setup_context, backward = internals.parts_of_operator(operator)
    if backward is None:
        raise Failure("no_formula", message="no backward is registered for the operator.")
    names = list(inspect.signature(kernel).parameters)

    given: list[Any] = []

    def forward(ctx: Any, *inputs: Any) -> Any:
        given[:], output = inputs, like(*inputs)
        if setup_context:
            setup_context(ctx=ctx, inputs=inputs, output=output)
        return output

    @wraps(backward)
    def checked_backward(*arguments: Any) -> Any:
        returned = backward(*arguments)
        _require_plausible(as_tuple(returned), dict(zip(names, given, strict=True)))
        return returned

    parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in ("ctx", *names)]
    vars(forward)["__signature__"] = inspect.Signature(parameters)
    methods = {"forward": staticmethod(forward), "backward": staticmethod(checked_backward)}
    parts = SimpleNamespace(forward=kernel, setup_context=setup_context, backward=backward)
    by_parts = t.custom_function(type("Operator", (torch.autograd.Function,), methods), like=like)
    whole = t.differentiable(operator, like=like)

    def case(**inputs: Any) -> None:
        try:
            with naming_locals_of_forward(parts):
                by_parts(**inputs)
        except Failure as failure:
            if setup_context is None and failure.kind in ("not_on_ctx", "nothing_saved"):
                message = "`ctx` is empty, because `register_autograd` was given no `setup_context=`."
                raise Failure("setup_not_registered", failure.detail, message=message) from None
            failure.message = failure.message.replace("`forward`", "the kernel")
            detail = re.sub("^`forward`", "The kernel", failure.detail, flags=re.MULTILINE)
            failure.detail = detail.replace("`forward`", "the kernel")
            raise
        whole(**inputs)

    return case


def _require_plausible(gradients: tuple[Any, ...], inputs: dict[str, Any]) -> None:
    # A Function may return further `None`s. From torch 2.14, an operator may not.
    if len(gradients) > len(inputs):
        raise Failure(
            "extra_slot", f"The kernel takes {len(inputs)}, and `backward` returned {len(gradients)}."
        )
    for gradient, (name, value) in zip(gradients, inputs.items(), strict=False):
        if (
            all(isinstance(x, Tensor) and x.ndim for x in (gradient, value))
            and gradient.numel() == 0 < value.numel()
        ):
            detail = "A slice that ends at `-0`, for example, has no entries."
            raise Failure("empty_gradient", detail, message=f"the gradient of `{name}` is empty.")


def require_fake(t: Tester, operator: Callable[..., Any], /, **inputs: Any) -> None:
    """The fake implementation describes the kernel's results, and follows its inputs to another device."""
    _as_case(t, inputs, lambda *arguments: _require_fake(operator, arguments, "the fake"))


class _CustomCalls(internals.DispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.calls: list[tuple[Any, tuple[Any, ...], dict[str, Any]]] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.namespace not in ("aten", "prim", "prims", "profiler"):
            self.calls.append((func, args, kwargs or {}))
        return func(*args, **(kwargs or {}))


def require_parts_within(t: Tester, run: Callable[..., Any], /, **inputs: Any) -> None:
    """`require_fake` and `require_any_device`, for each custom operator that `run` calls in either pass."""

    def require(*arguments: Any) -> None:
        with _CustomCalls() as watcher:
            run(*arguments)
        for operator, args, kwargs in watcher.calls:
            _require_fake(partial(operator, **kwargs), args, f"the fake of `{operator.name()}`")
            if definition := internals.custom_operator_named(operator.name()):
                _require_any_device(definition, args, kwargs)

    _as_case(t, inputs, require)


def _require_fake(operator: Callable[..., Any], arguments: tuple[Any, ...], subject: str) -> None:
    def output_on(position: int, device: torch.device) -> Tensor:
        return tensors_in(operator(*copy_to(device, arguments)))[position]

    with torch.no_grad(), without_reports():
        arguments = internals.tree_map_only(Tensor, Tensor.detach, copy_to(CPU, arguments))
        real = tensors_in(operator(*arguments))
        with internals.fake_tensor_mode() as mode:
            fake = tensors_in(operator(*internals.tree_map_only(Tensor, mode.from_tensor, arguments)))
        for position, (got, expected) in enumerate(zip(fake, real, strict=True)):
            which = f"output {position}" if real[1:] else "the output"
            _require_same_metadata(got, expected, subject, which)
            try:
                dry_run_on_meta(partial(output_on, position))
            except Failure as failure:
                failure.message = f"{subject} does not put {which} on its input's device."
                raise


def _layout(tensor: Tensor) -> list[int]:
    """The strides that matter."""
    pairs = zip(tensor.shape, tensor.stride(), strict=True)
    return [stride for size, stride in pairs if size > 1 and tensor.numel()]


def _require_same_metadata(fake: Tensor, real: Tensor, subject: str, which: str) -> None:
    for what, same, got, expected in [
        ("shape", fake.shape == real.shape, tuple(fake.shape), tuple(real.shape)),
        ("dtype", fake.dtype == real.dtype, fake.dtype, real.dtype),
        ("device", fake.device == real.device, fake.device, real.device),
        ("strides", _layout(fake) == _layout(real), fake.stride(), real.stride()),
    ]:
        if not same:
            detail = f"The fake gives `{got}`, and the kernel gives `{expected}`."
            raise Failure(f"fake_{what}", detail, message=f"{subject} gives {which} the wrong {what}.")
