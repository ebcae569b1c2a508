"""Provokes each of torch's messages that course/errors.md lists."""

import os
import socket
import sys
import warnings
from unittest.mock import patch

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint


def leaf(*values):
    return torch.tensor(values or (1.0, 2.0, 3.0), dtype=torch.float64, requires_grad=True)


def through(forward, backward, *arguments):
    """Runs a custom Function forward and backward on a leaf, and gives the leaf's gradient."""
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    x = leaf()
    output = type("Custom", (torch.autograd.Function,), methods).apply(x, *arguments)
    (output[0] if isinstance(output, tuple) else output).sum().backward()
    return x.grad


def twice():
    y = leaf().exp().sum()
    y.backward()
    y.backward()


def reshaped(ctx, x):
    return (2 * x).view(3, 1)


def write_to_a_functions_view():
    methods = {"forward": staticmethod(reshaped), "backward": staticmethod(lambda ctx, g: 2 * g.flatten())}
    type("Custom", (torch.autograd.Function,), methods).apply(leaf()).add_(1)


class OnlyOnce(torch.autograd.Function):
    forward = staticmethod(lambda x: 2 * x)
    setup_context = staticmethod(lambda ctx, inputs, output: None)
    backward = staticmethod(torch.autograd.function.once_differentiable(lambda ctx, g: 2 * g))


def slope_of(f, x):
    return torch.autograd.grad(f(x).sum(), x, create_graph=True)[0]


def forward_mode_without_a_jvp():
    # The first use of forward mode can warn about torch's own internals.
    with warnings.catch_warnings(action="ignore"):
        torch.func.jvp(OnlyOnce.apply, (leaf(),), (leaf(),))


def in_anomaly_mode(forward):
    with warnings.catch_warnings(action="ignore"), torch.autograd.detect_anomaly():
        forward().sum().backward()


def a_cache_grows():
    cache = []

    def block(h):
        cache.append(h)
        return torch.cat(cache).exp()

    checkpoint(block, leaf(), use_reentrant=False).sum().backward()


def backward_outside_autocast():
    class Product(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x @ torch.ones(2, 2))
        backward = staticmethod(lambda ctx, g: g @ torch.ones(2, 2))

    with torch.autocast("cpu", dtype=torch.bfloat16):
        y = Product.apply(torch.ones(2, 2, requires_grad=True))
    y.sum().backward()


def unscale_twice():
    w = torch.ones(1, requires_grad=True)
    optimizer, scaler = torch.optim.SGD([w]), torch.amp.GradScaler("cpu")
    scaler.scale(w.sum()).backward()
    scaler.unscale_(optimizer)
    scaler.unscale_(optimizer)


def write_after_a_backward_hook():
    layer = nn.Linear(3, 1).double()
    layer.register_full_backward_hook(lambda *_: None)
    layer(leaf()).relu_()


def two_steps_under_ddp(compute):
    class Pair(nn.ModuleList):
        def forward(self, x):
            return compute(*self, x)

    dist = torch.distributed
    loopback = next(name for _, name in socket.if_nameindex() if name in ("lo", "lo0"))
    with patch.dict(os.environ, GLOO_SOCKET_IFNAME=loopback), patch("sys.excepthook", sys.excepthook):
        dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
        try:
            with warnings.catch_warnings(action="ignore"):
                model = nn.parallel.DistributedDataParallel(Pair([nn.Linear(2, 2), nn.Linear(2, 2)]))
                for _ in range(2):
                    model(torch.ones(2)).sum().backward()
        finally:
            dist.destroy_process_group()


def operator(name, kernel, fake=None, backward=None, mutates_args=(), schema="(Tensor x) -> Tensor"):
    made = torch.library.custom_op(f"errors::{name}", kernel, mutates_args=mutates_args, schema=schema)
    if fake:
        made.register_fake(fake)
    if backward:
        made.register_autograd(backward)
    return made


def compiled(f):
    """The compiler warns before it raises, and about torch's own internals."""

    def run(*arguments):
        with warnings.catch_warnings(action="ignore"):
            return torch.compile(lambda *x: f(*x), backend="aot_eager", fullgraph=True)(*arguments)

    torch.compiler.reset()
    return run


def retain_after_an_ordinary_backward():
    f = compiled(lambda x: x.exp().sum())
    with warnings.catch_warnings(action="ignore"):
        f(leaf()).backward()
        f(leaf()).backward(retain_graph=True)


RAISES = {
    "grad can be implicitly created only for scalar outputs": lambda: leaf().exp().backward(),
    "Mismatch in shape: grad_output": lambda: leaf().exp().backward(torch.ones(2)),
    "does not require grad and does not have a grad_fn": lambda: leaf().detach().sum().backward(),
    "not have been used in the graph": lambda: torch.autograd.grad(leaf().sum(), leaf()),
    "Trying to backward through the graph a second time": twice,
    "Can't call numpy() on Tensor that requires grad": lambda: leaf().numpy(),
    "The .grad attribute of a Tensor that is not a leaf Tensor is being accessed": lambda: leaf().exp().grad,
    "step must be greater than zero": lambda: leaf()[::-1],
    "argument 'dims' must be tuple of ints": lambda: torch.flip(leaf(), dims=0),
    "returned an incorrect number of gradients": lambda: through(lambda c, x, n: x * n, lambda c, g: g, 2),
    "returned a gradient different than None at position": lambda: through(
        lambda c, x, n: x * n, lambda c, g: (g, g), 2
    ),
    "takes 2 positional arguments but 3 were given": lambda: through(
        lambda c, x: (x * 2, x * 3), lambda c, g: g
    ),
    "save_for_backward can only save variables": lambda: through(
        lambda c, x: c.save_for_backward(x, 2) or x * 2, lambda c, g: g
    ),
    "Jacobian mismatch for output": lambda: torch.autograd.gradcheck(lambda x: x * x.detach(), leaf()),
    "returned an invalid gradient at index": lambda: through(lambda c, x: F.pad(x, (1, 1)), lambda c, g: g),
    "has been modified by an inplace operation": lambda: leaf().tanh().add_(1).sum().backward(),
    "a leaf Variable that requires grad is being used in an in-place operation": lambda: leaf().add_(1),
    "is the output of a function that returns multiple views": lambda: leaf().clone().unbind()[0].add_(1),
    "This view was created inside a custom Function": write_to_a_functions_view,
    "Inference tensors cannot be saved for backward": lambda: leaf() * torch.inference_mode()(torch.ones)(3),
    "returned nan values in its": lambda: in_anomaly_mode(lambda: (-leaf()).sqrt()),
    "Good luck!": lambda: in_anomaly_mode(lambda: leaf().tanh().add_(1)),
    "marked with @once_differentiable": lambda: slope_of(
        lambda x: OnlyOnce.apply(x) ** 2, leaf(1.0)
    ).backward(),
    "You must implement the jvp function": forward_mode_without_a_jvp,
    "does not have vmap support": lambda: torch.func.vmap(OnlyOnce.apply)(leaf()),
    "data-dependent control flow": lambda: torch.func.vmap(lambda x: x if x > 0 else -x)(leaf()),
    "None of the inputs have requires_grad=True": lambda: checkpoint(
        torch.sin, torch.ones(1), use_reentrant=True
    ),
    "Recomputed values for the following tensors have different metadata": a_cache_grows,
    "expected m1 and m2 to have the same dtype": backward_outside_autocast,
    "unscale_() has already been called on this optimizer": unscale_twice,
    "Output 0 of BackwardHookFunction": write_after_a_backward_hook,
    "Expected to have finished reduction in the prior iteration": lambda: two_steps_under_ddp(
        lambda a, b, x: a(x)
    ),
    "Expected to mark a variable ready only once": lambda: two_steps_under_ddp(
        lambda a, b, x: b(checkpoint(b, a(x), use_reentrant=True))
    ),
    "At least one stride in the given numpy array is negative": lambda: torch.from_numpy(
        torch.ones(2).numpy()[::-1]
    ),
    "The output of this custom operator": lambda: operator("same", lambda x: x)(torch.ones(2)),
    "no autograd formula was registered": lambda: operator("bare", torch.sin)(leaf()).sum().backward(),
    "There was no fake impl registered": lambda: compiled(operator("no_fake", torch.sin))(torch.ones(2)),
    ".numpy() is not supported for tensor subclasses": lambda: compiled(
        operator("reads", torch.clone, torch.empty_like, lambda ctx, g: torch.from_numpy(g.numpy()))
    )(leaf()),
    "Cannot register autograd formula for non-functional operator": lambda: operator(
        "writes", lambda x: None, None, lambda ctx, g: g, ["x"], "(Tensor(a!) x) -> ()"
    ),
    "compiled with non-empty donated buffers": retain_after_an_ordinary_backward,
    "does not currently support double backward": lambda: (
        slope_of(compiled(torch.sin), leaf()).sum().backward()
    ),
}


def message_of(known):
    """The whole text, as torch gives it. Some of them are warnings."""
    with warnings.catch_warnings(action="error"), pytest.raises(Exception) as caught:
        RAISES[known]()
    return f"{caught.typename}: {caught.value}"
