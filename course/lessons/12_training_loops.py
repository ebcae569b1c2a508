# %% [markdown]
# # 12 · Autograd in a training loop
#
# A modern training script freezes layers, recomputes activations, computes in 16 bits and runs in several processes. Each of these features has its own well-known bugs, and most of them raise no error: the loss just falls more slowly than it should. You do not need new rules to find them. This lesson applies the rules that you know to these features. Everything runs on a CPU.
#
# **After this lesson you will be able to:**
#
# - say which parameters get a gradient under activation checkpointing, and write a checkpoint as a Function;
# - test whether a block is safe to run twice, and repair one that is not;
# - control autocast in a custom Function, and put scaling, clipping and the optimizer's step in the right order;
# - find the parameters that an optimizer does not hold, and the logged values that keep memory in use;
# - record the outputs of a layer with a module hook;
# - predict the two common errors of `DistributedDataParallel`, and write the backward of `all_gather`.
#
# **You need:** lessons 05 (saved tensors and the version counter) and 07 (tensor hooks and saved-tensor hooks), and three earlier lessons: 01 (leaves, `detach` and `.grad`), 02 (views and repeated indices) and 03 (custom Functions).

# %%
# Set-up: imports
import os
import socket
import sys
import weakref
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.nn.utils import clip_grad_norm_
from torch.utils.checkpoint import checkpoint
from torch.utils.module_tracker import ModuleTracker

from gradschool import check, show
from gradschool.check import data_parallel
from gradschool.check.processes import ProcessMismatch, run_processes

check.begin()

# %% [markdown]
# ## An adapter that never trains
#
# **LoRA** (low-rank adaptation) is a common way to fine-tune a large model. The model's own weights are **frozen**: they do not require grad. Beside a frozen layer we add an **adapter**, a pair of small matrices whose output is added to that layer's output. The second matrix starts at zero, so at first the adapter changes nothing.
#
# The tensors that a forward pass computes are called **activations**. To save their memory, such scripts also use **activation checkpointing**. `checkpoint(f, x)` returns `f(x)`, but does not keep the tensors that `f` would save for backward. It runs `f` again during the backward pass to get them. The next cell trains an adapter and a final layer, the *head*, with and without a checkpoint.


# %%
# Demo: the loss falls, but the adapter does not change
def fine_tune(call):
    torch.manual_seed(0)
    embedding, frozen = nn.Embedding(16, 4).requires_grad_(False), nn.Linear(4, 4).requires_grad_(False)
    adapter, head = nn.Sequential(nn.Linear(4, 2, bias=False), nn.Linear(2, 4, bias=False)), nn.Linear(4, 1)
    nn.init.zeros_(adapter[1].weight)
    optimizer = torch.optim.Adam([*adapter.parameters(), *head.parameters()], lr=0.1)
    tokens, target, losses = torch.arange(16), torch.randn(16, 1), []
    for _ in range(60):
        optimizer.zero_grad()
        h = call(lambda h: (frozen(h) + adapter(h)).tanh(), embedding(tokens))
        loss = F.mse_loss(head(h), target)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    size = adapter[1].weight.norm()
    return f"loss {losses[0]:.2f} -> {losses[-1]:.2f}, norm of the adapter's second matrix {size:.2f}"


print("no checkpoint:", fine_tune(lambda f, h: f(h)))
with show.warned():
    print("checkpoint:   ", fine_tune(partial(checkpoint, use_reentrant=True)))

# %% [markdown]
# With the checkpoint, the loss still falls, because the head trains. But the adapter is still zero. The only sign is one warning, which is easy to miss in a long log.
#
# PyTorch has two implementations of `checkpoint`, and `use_reentrant` chooses between them. The next cell shows what each one does.

# %%
# Demo: the two runs of f, in each implementation
x = torch.ones(2, requires_grad=True)


def report_grad_mode(h):
    print("   f runs, and autograd is", "recording" if torch.is_grad_enabled() else "not recording")
    return h.sin()


for use_reentrant in (True, False):
    print(f"use_reentrant={use_reentrant}")
    y = checkpoint(report_grad_mode, x, use_reentrant=use_reentrant)
    print("   the result's node is", y.grad_fn.name())
    y.sum().backward()

# %% [markdown]
# The **reentrant** checkpoint is the older one. It is a custom Function, like those of lesson 03. Its `forward` runs `f` with no graph. Its `backward` runs `f` again, this time with a graph, and starts a second backward pass through that graph. "Reentrant" means that one backward pass starts inside another.
#
# The **non-reentrant** checkpoint records the usual graph in the first run. It uses saved-tensor hooks, from lesson 07, to discard the saved tensors and to recompute them later.
#
# A Function gets a node only if one of its **arguments** is a tensor that requires grad. The adapter's weights are not arguments: `f` finds them by itself. In the next cell, `f` multiplies its input by a vector `adapter`. Choose each case in the menu, and look for `adapter` in the graph.

# %%
# Demo: three graphs of the same computation
graphs = {}
with show.warned():
    for label, use_reentrant, x in [
        ("reentrant, x requires grad", True, torch.ones(2, requires_grad=True)),
        ("reentrant, x is frozen", True, torch.ones(2)),
        ("non-reentrant, x is frozen", False, torch.ones(2)),
    ]:
        adapter, head = torch.ones(2, requires_grad=True), torch.ones(2, requires_grad=True)
        loss = head @ checkpoint(adapter.mul, x, use_reentrant=use_reentrant)
        graphs[label] = show.graph(loss, x=x, adapter=adapter, head=head)
        loss.backward()
        print(f"{label:27} adapter.grad = {adapter.grad}")
show.explore(lambda case: graphs[case], case=list(graphs))

# %% [markdown]
# In the first case `adapter` is not in the graph, but it gets its gradient from the inner backward pass. In the second case there is no node, so no inner pass ever runs. That is our bug: the embedding is frozen, so its output does not require grad.
#
# The first and third cases show two repairs. You can make the input require grad, which is what some libraries do for you. The better repair is **`use_reentrant=False`**, which PyTorch recommends. You will still meet the reentrant checkpoint in existing code, so it is worth understanding. From here on, we use a short name for each kind.

# %%
# Set-up: checkpoints
reentrant_checkpoint = partial(checkpoint, use_reentrant=True)
non_reentrant_checkpoint = partial(checkpoint, use_reentrant=False)

# %% [markdown] exercise="adapter_is_reached" points=2 minutes=9
# ### Predict which adapters get a gradient
#
# In each of the six programs below, `adapter` and `other` are trainable layers, and `x` does not require grad. After a backward pass from the program's result, does `adapter.weight` have a gradient? Replace each `...` with `True` or `False`. If the result has no graph at all, the answer is `False`. Predict from the code alone: the test runs the programs.
#
# Hint 1: Which arguments does the checkpoint around `adapter` get? Is one of them a tensor that requires grad?
#
# Hint 2: Work from the inside out. A Function looks only at its direct arguments, and it does not know what `f` will do with them. If it has a node, its backward reaches everything that `f` uses.


# %%
# Set-up: adapter_programs
def run_adapter_programs(n):
    x, adapter, other = torch.ones(n), nn.Linear(n, n), nn.Linear(n, n)
    programs = {
        "layer_before": lambda: reentrant_checkpoint(adapter, other(x)),
        "layer_beside": lambda: reentrant_checkpoint(adapter, x) + other(x),
        "two_checkpoints": lambda: reentrant_checkpoint(adapter, reentrant_checkpoint(other, x)),
        "both_kinds": lambda: reentrant_checkpoint(adapter, non_reentrant_checkpoint(other, x)),
        "in_a_list": lambda: reentrant_checkpoint(lambda items: adapter(items[0]), [other(x)]),
        "unused_argument": lambda: reentrant_checkpoint(lambda h, unused: adapter(h), x, other.bias),
    }
    reached = {}
    for name, program in programs.items():
        adapter.zero_grad()
        if (y := program()).requires_grad:
            y.sum().backward()
        reached[name] = adapter.weight.grad is not None
    return reached


# %%
# Answer: adapter_is_reached
adapter_is_reached = {
    "layer_before": ...,
    "layer_beside": ...,
    "two_checkpoints": ...,
    "both_kinds": ...,
    "in_a_list": ...,
    "unused_argument": ...,
}
### BEGIN SOLUTION (replaces the code above)
# Why: the adapter is reached exactly when a direct argument of its checkpoint is a tensor that requires
#   grad, whether f uses it or not. A list is not a tensor. A reentrant checkpoint with no node returns a
#   tensor that does not require grad, so the next checkpoint has no node either.
adapter_is_reached = {
    "layer_before": True,
    "layer_beside": False,
    "two_checkpoints": False,
    "both_kinds": True,
    "in_a_list": False,
    "unused_argument": True,
}
### END SOLUTION


# %%
# Test: adapter_is_reached
@check.exercise("adapter_is_reached", taught="12_training_loops#An adapter that never trains")
def test(t):
    ask = {
        "layer_before": "`x` does not require grad. Does `other(x)`?",
        "layer_beside": "Does a term that is added afterwards change whether the checkpoint has a node?",
        "two_checkpoints": "Start with the inner checkpoint. Does its result require grad?",
        "both_kinds": "What does a non-reentrant checkpoint record? Does its result require grad?",
        "in_a_list": "What is the type of the argument that the Function gets?",
        "unused_argument": "When a Function decides whether it needs a node, does it know what `f` uses?",
    }
    t.prediction(adapter_is_reached, run_adapter_programs(2), ask=ask)
    ### BEGIN HIDDEN TESTS
    t.hidden("the same programs with wider layers")
    t.prediction(adapter_is_reached, run_adapter_programs(int(t.integers(3, 9))), ask=ask)
    ### END HIDDEN TESTS


# %% [markdown] exercise="recompute_function" points=4 minutes=23
# ### Write a checkpoint as a Function
#
# `Recompute.apply(f, *args)` is a reentrant checkpoint. `args` are one or more tensors. Some of them may not require grad, such as an index, and `f` may ignore some. `f` uses no random numbers. It returns one tensor, which depends on at least one tensor that requires grad.
#
# `forward` is given. Write `backward`, so that every gradient is the same as without the checkpoint. That includes the `.grad` of parameters that `f` uses but does not get as arguments. An argument that `f` ignores gets `None`, and not zeros.
#
# You may start another backward pass inside `backward`. Autograd records nothing there, except inside `with torch.enable_grad():`.
#
# Hint 1: A saved argument still has its `grad_fn`. If you run `f` on it and start a backward pass, where does that pass stop? And how many arguments does `forward` have, after `ctx`?
#
# Hint 2: The inner graph must begin at new leaves that hold the values of the arguments. The inner pass then fills the `.grad` of every leaf that it reaches: those of the parameters, and those that you must return.


# %%
# Answer: recompute_function
class Recompute(torch.autograd.Function):
    @staticmethod
    def forward(ctx, f, *args):
        ctx.f = f
        ctx.save_for_backward(*args)
        return f(*args)

    @staticmethod
    def backward(ctx, grad_y):
        ### BEGIN SOLUTION
        # Why: the inner pass stops at the detached copies, and the outer pass goes on from the gradients
        #   that we return. backward, unlike autograd.grad, also fills the .grad of f's parameters. f is an
        #   argument of forward too, so it gets a None.
        leaves = [x.detach().requires_grad_(x.requires_grad) for x in ctx.saved_tensors]
        with torch.enable_grad():
            y = ctx.f(*leaves)
        y.backward(grad_y)
        return None, *(leaf.grad for leaf in leaves)
        ### END SOLUTION


# %%
# Test: recompute_function
@check.exercise("recompute_function", taught="12_training_loops#An adapter that never trains")
def test(t):
    def directly(f, *args):
        return f(*args)

    def second_run():
        """How `backward` calls `f`, for one argument that is not a leaf."""
        runs = []

        def watched(h):
            runs.append(SimpleNamespace(recording=torch.is_grad_enabled(), h=h, tracked=h.requires_grad))
            return h.sin()

        with suppress(Exception):
            Recompute.apply(watched, t.floats(2).requires_grad_().exp()).sum().backward()
        return runs[1]

    not_recorded = "`f` runs again while autograd is not recording, so its result has no graph."
    t.diagnose(
        "arguments_frozen",
        "in its second run, `f` gets a tensor that does not require grad, in place of one that does.",
        when=lambda attempt: not second_run().tracked,
    )
    t.diagnose(
        "index_requires_grad",
        "it makes every argument require grad, but an integer or boolean tensor cannot.",
        when=lambda attempt: "floating point" in str(attempt.error) and "require grad" in str(attempt.error),
    )

    def sin_times(a, b):
        return a.sin() * b

    def lookup(table, index):
        return table[index]

    with suppress(IndexError):
        t.require(second_run().recording, "not_recorded", not_recorded)
    case = t.custom_function(Recompute, like=directly, autograd=True)
    case(f=sin_times, a=t.floats(3), b=t.floats(3))
    case(f=lookup, table=t.floats(3), index=torch.tensor([2, 0, 2]))

    def ignored_gradient(used, ignored):
        used, ignored = used.clone().requires_grad_(), ignored.clone().requires_grad_()
        Recompute.apply(lambda h, unused: h.sin(), used, ignored).sum().backward()
        return [ignored.grad]

    def gradients(apply, network, x, weight):
        """Those of `x` and of `weight`, a parameter that the checkpointed functions use."""
        x, weight = x.clone().requires_grad_(), weight.clone().requires_grad_()
        network(apply, x, weight).square().sum().backward()
        return tuple(torch.zeros_like(leaf) if leaf.grad is None else leaf.grad for leaf in (x, weight))

    def shared_layer(apply, x, weight):
        def layer(h):
            return (h @ weight).tanh()

        return apply(layer, apply(layer, x.tanh())) + apply(layer, x)

    t.diagnose(
        "parameters_missed",
        "a parameter that `f` uses gets no gradient. Which way of running a backward pass fills every `.grad`? (The test's result is the pair of `x.grad` and `weight.grad`.)",
        when=lambda attempt: attempt.got[0].allclose(attempt.expected[0]) and not attempt.got[1].any(),
    )
    t.diagnose(
        "not_detached",
        "in its second run, `f` gets a tensor that is still part of the outer graph. The inner backward pass "
        "then goes on into the layers before the checkpoint.",
        when=lambda attempt: not second_run().h.is_leaf and second_run().h.grad_fn.name() == "ExpBackward0",
    )
    case = t.function(partial(gradients, Recompute.apply), like=partial(gradients, directly))
    case(network=shared_layer, x=t.floats(2, 3), weight=t.floats(3, 3) / 3)
    zeros = "an argument that `f` ignores gets a gradient. Without the checkpoint, its `.grad` stays `None`."
    t.require(
        t.call(ignored_gradient, used=t.floats(2), ignored=t.floats(2))[0] is None,
        "ignored_gets_zeros",
        zeros,
    )

    ### BEGIN HIDDEN TESTS
    def same_tensor_twice(apply, x, weight):
        return apply(sin_times, *[x * weight] * 2)

    def one_ignored(apply, x, weight):
        return apply(lambda unused, h: h * weight, x.exp(), x.sin())

    def with_a_mask(apply, x, weight):
        return apply(lambda mask, h, gain: h.where(mask, weight) * gain, x > 0, x.sin(), x.detach().cos())

    t.hidden("the same tensor as two arguments")
    case(network=same_tensor_twice, x=t.floats(4), weight=t.floats(4))
    t.hidden("an argument that `f` ignores")
    case(network=one_ignored, x=t.strided(2, 3), weight=t.floats(3))
    t.hidden("three arguments, of which two do not require grad")
    case(network=with_a_mask, x=t.floats(6), weight=t.floats(6))
    ### END HIDDEN TESTS


# %% [markdown]
# ## The second run must repeat the first
#
# Both kinds of checkpoint assume that `f` computes the same thing in its second run. Here is a small attention layer: it compares each row of its input with some vectors, called *keys*. It appends its keys to a cache, as language models do when they generate text. The cache was left on during training.

# %%
# Demo: a cache that grows in each run
project, cache = nn.Linear(4, 4), []


def attend(h):
    cache.append(project(h))
    keys = torch.cat(cache)
    return (h @ keys.T).softmax(1) @ keys


try:
    non_reentrant_checkpoint(attend, torch.ones(3, 4)).sum().backward()
except RuntimeError as error:
    print(f"{type(error).__name__}:", *str(error).splitlines()[:4], sep="\n")

# %% [markdown]
# The second run appended the keys again, so it had 6 keys instead of 3. We were lucky: `checkpoint` compares the shape, dtype and device of each recomputed tensor with the original. It does not compare the **values**.
#
# Each block in the next cell multiplies `x` by a random mask. With `x` all ones, the gradient must equal the result.

# %%
# Demo: two sources of random numbers
generator = torch.Generator().manual_seed(0)
blocks = {
    "dropout": lambda h: F.dropout(h, 0.5),
    "own generator": lambda h: 2 * h * (torch.rand(6, generator=generator) > 0.5),
}
torch.manual_seed(1)
panels = []
for label, block in blocks.items():
    x = torch.ones(6, requires_grad=True)
    y = non_reentrant_checkpoint(block, x)
    y.sum().backward()
    panels.append(show.Grid(f"{label}: y above x.grad", torch.stack([y, x.grad]), (y != x.grad).expand(2, 6)))
show.grids(*panels, caption="Outlined: the two runs used different masks.")

# %% [markdown]
# Dropout is safe, because `checkpoint` restores PyTorch's default random number generator before the second run. It knows nothing about your own generator, or about any other state. So the gradient on the right belongs to a mask that the forward pass never used.
#
# A **side effect** is anything that `f` does besides returning its result. It can happen twice too. For example, batch norm updates its running statistics in each run. These are **buffers**: tensors that a module keeps, and that are not parameters.

# %%
# Demo: one batch is counted twice
for label, call in {"plain": lambda f, h: f(h), "checkpoint": non_reentrant_checkpoint}.items():
    norm = nn.BatchNorm1d(1)
    call(norm, torch.tensor([[9.0], [11.0]])).sum().backward()
    print(f"{label:10} batches: {norm.num_batches_tracked}, running mean: {norm.running_mean.item():.1f}")

# %% [markdown]
# Finally, recall the version error from lesson 05: a save, a write, and then backward. Inside a non-reentrant checkpoint, that check can miss the write.


# %%
# Demo: a write to a saved tensor, with no version error
def overwrites(x):
    h = 2 * x
    h += h.sin()  # sin saves h, and += then changes it
    return h.cos()


x = torch.tensor(0.5, requires_grad=True)
with show.error():
    overwrites(x).backward()
print("\nwith a checkpoint:", torch.autograd.grad(non_reentrant_checkpoint(overwrites, x), x)[0])
print("the true gradient:", torch.autograd.grad((2 * x + (2 * x).sin()).cos(), x)[0])

# %% [markdown]
# A checkpoint saves through saved-tensor hooks, and PyTorch does not check the version of such a tensor. The second run repeats the write, so the node of `sin` gets the overwritten values. So always make a model work **without** checkpoints first. Then turn them on, and test that nothing changes.

# %% [markdown] exercise="checkpoint_is_safe" points=4 minutes=32
# ### Test whether a block is safe to checkpoint
#
# Each call of `make_block()` returns a new module, always in the same initial state. It takes one tensor and returns one, uses all of its parameters, and works without a checkpoint. Leave it in training mode. Return `True` if one forward and backward pass on `x`, under a non-reentrant checkpoint:
#
# - raises no `RuntimeError`;
# - gives `x` and every parameter the same gradient as without the checkpoint;
# - and leaves the same values in all of `block.buffers()`.
#
# Otherwise return `False`. Compare with `torch.allclose`. One upstream gradient is enough, if you choose it well. A block may use dropout, and some of its parameters may be frozen. The `x` that you get does not require grad, and you must not change it, so test with a copy.
#
# Hint 1: Your two experiments must differ only in the checkpoint. What else could differ between them? And what did lesson 01 say about an upstream gradient of all ones?
#
# Hint 2: The experiments must share nothing that a run changes, and must agree in everything that is random. The upstream gradient needs unequal entries.


# %%
# Answer: checkpoint_is_safe
def checkpoint_is_safe(make_block, x):
    ### BEGIN SOLUTION
    # Why: fork_rng puts the default generator back when its block ends, so both experiments draw the same
    #   dropout masks and the same upstream gradient. Setting the same seed twice would do that too.
    def results(call):
        block, leaf = make_block(), x.clone().requires_grad_()
        with torch.random.fork_rng():
            y = call(block, leaf)
            y.backward(torch.randn_like(y))
        return [leaf.grad, *(p.grad for p in block.parameters() if p.requires_grad), *block.buffers()]

    expected = results(lambda block, h: block(h))
    try:
        got = results(partial(checkpoint, use_reentrant=False))
    except RuntimeError:
        return False
    return all(map(torch.allclose, got, expected))
    ### END SOLUTION


# %%
# Test: checkpoint_is_safe
@check.exercise("checkpoint_is_safe", taught="12_training_loops#The second run must repeat the first")
def test(t):
    made = []

    class Block(nn.Module):
        def __init__(self, compute, frozen):
            super().__init__()
            self.gain = nn.Parameter(t.tensor([1, -2, 3]), requires_grad=not frozen)
            self.shift = nn.Parameter(t.tensor([0.5, 1, -1]))
            self.register_buffer("constant", t.tensor([2]))
            self.register_buffer("total", t.tensor([0, 0, 0]))
            self.register_buffer("count", torch.tensor(0))
            self.register_buffer("scratch", t.tensor([0]), persistent=False)
            self.compute, self.generator, self.cache = compute, torch.Generator().manual_seed(0), []
            self.runs = []

        def noise(self, h):
            return torch.rand(h.shape, generator=self.generator, dtype=h.dtype)

        def forward(self, h):
            if not self.runs:
                made.append(self)
            self.runs.append("again" if ModuleTracker().is_bw else torch.is_grad_enabled())
            return self.compute(self, h * self.gain + self.shift, h)

    def case(compute, safe, kind, message, frozen=False, rows=4):
        def make_block():
            return Block(compute, frozen)

        got = t.call(partial(checkpoint_is_safe, make_block), x=t.floats(rows, 3))
        is_bool = isinstance(got, bool) or (
            torch.is_tensor(got) and got.dtype == torch.bool and got.ndim == 0
        )
        t.require(is_bool, "wrong_type", "the result should be `True` or `False`.", f"It is `{got}`.")
        t.require(bool(got) == safe, kind, f"it returns `{not safe}` for {message}")

    # Each block gets `y = h * gain + shift`, and its input `h`.
    def plain(block, y, h):
        return y.tanh()

    def dropout(block, y, h):
        return F.dropout(y, 0.5).tanh()

    def noise_on_input(block, y, h):
        return y + h * block.noise(h)

    def noise_on_parameter(block, y, h):
        return y + block.shift * block.noise(h)

    def adds_to_buffer(block, y, h):
        block.total += h.detach().abs().sum(0)
        return y.tanh()

    def growing_cache(block, y, h):
        block.cache.append(y)
        return torch.cat(block.cache).tanh()

    def shuffled(block, y, h):
        return y[block.noise(y[:, 0]).argsort()]

    t.diagnose(
        "error_not_caught",
        "the checkpoint raises an error, and it does not catch that error and return `False`.",
        when=lambda attempt: type(attempt.error).__name__ == "CheckpointError",
    )
    t.diagnose(
        "frozen_parameter",
        "it fails on a frozen parameter, which gets no gradient: its `.grad` is `None`.",
        when=lambda attempt: attempt.error and not made[-1].gain.requires_grad,
    )
    case(
        plain,
        True,
        "false_alarm",
        "a block with no state and no random numbers. Do both experiments use the same upstream gradient? "
        "Does one add to the `.grad` of the other? Does your `except` hide an error in your own code?",
    )
    evaluated = "it puts the block in evaluation mode. That switches off dropout and batch norm's updates, which it must test."
    t.require(all(block.training for block in made), "eval_mode", evaluated)
    repeated = [block.runs[block.runs.index("again") - 1] for block in made if "again" in block.runs]
    t.require(repeated, "not_checkpointed", "no block runs again in backward, so no checkpoint is tested.")
    t.require(any(repeated), "reentrant", "it tests the reentrant checkpoint, and not the non-reentrant one.")
    masks = "a block with dropout, which is safe. Do both experiments draw the same random numbers?"
    case(dropout, True, "seeds_differ", masks)
    case(plain, True, "frozen_parameter", "a safe block that has a frozen parameter.", frozen=True)
    own = "a block that draws from its own generator. That changes only the gradient of"
    case(noise_on_input, False, "input_missed", f"{own} `x`. Does each experiment have its own leaf?")
    case(noise_on_parameter, False, "parameter_missed", f"{own} its second parameter.")
    case(adds_to_buffer, False, "buffer_missed", "a block that adds to its second buffer in each run.")
    case(growing_cache, False, "error_missed", "a block whose checkpoint raises an error.")
    ones = "a block that shuffles its rows differently in each run. Are all entries of your upstream gradient equal?"
    case(shuffled, False, "uniform_upstream", ones, rows=8)

    ### BEGIN HIDDEN TESTS
    def faint_noise(block, y, h):
        return y + 0.01 * block.gain * block.noise(h)

    def overwrites_buffer(block, y, h):
        block.total.copy_(h.detach().mean(0))
        return F.dropout(y, 0.25).tanh().sum(1)

    def counts_batches(block, y, h):
        block.count += 1
        return y.tanh()

    def adds_to_scratch(block, y, h):
        block.scratch += 1
        return y.tanh()

    t.hidden("a buffer that is not persistent")
    case(
        adds_to_scratch,
        False,
        "buffer_missed",
        "a block that changes a buffer that `state_dict()` leaves out.",
    )
    t.hidden("a buffer of integers")
    case(counts_batches, False, "buffer_missed", "a block that counts its runs in a buffer of integers.")
    rows = int(t.integers(5, 12))
    t.hidden("a small difference in one gradient")
    case(faint_noise, False, "parameter_missed", f"{own} its first parameter, and only a little.", rows=rows)
    t.hidden("a side effect that is safe to repeat, and an output of another shape")
    same = "a block that writes the same values to a buffer in both runs."
    case(overwrites_buffer, True, "false_alarm", same, rows=rows)
    t.hidden("an unsafe block with a frozen parameter")
    case(noise_on_parameter, False, "parameter_missed", f"{own} its one trainable parameter.", frozen=True)
    ### END HIDDEN TESTS


# %% [markdown] exercise="noisy_layers" points=3 minutes=16
# ### Repair a block that cannot run twice
#
# `noisy_layers` multiplies the input of each layer by noise from `generator`. Before that, it appends the norm of that input to the list `norms`. The result is right, but the gradients are wrong, and after backward the list is too long.
#
# Repair it. After a forward and a backward pass, the result, the gradients, `norms` and the state of `generator` must all be as they would be with no checkpoints. `norms` must still keep no graph. Every layer must still be checkpointed. `x` may or may not require grad. In the test's messages, `weights` holds the matrix of each layer.
#
# Hint 1: Which lines of `block` do something different, or something more, when they run a second time?
#
# Hint 2: Only the code inside the checkpoint runs twice. `checkpoint` keeps its arguments, and gives the second run the same ones.


# %%
# Answer: noisy_layers
def noisy_layers(layers, x, generator, norms):
    def block(layer, h):
        norms.append(h.detach().norm())
        noise = torch.rand(h.shape, generator=generator).to(h)
        return layer(h * noise)

    for layer in layers:
        x = checkpoint(block, layer, x, use_reentrant=False)
    return x


### BEGIN SOLUTION (replaces the code above)
# Why: the logging and the random draw now happen once, outside the checkpoint. What is left inside depends
#   only on its arguments, so its second run repeats the first.
def noisy_layers(layers, x, generator, norms):
    def block(layer, h, noise):
        return layer(h * noise)

    for layer in layers:
        norms.append(x.detach().norm())
        noise = torch.rand(x.shape, generator=generator).to(x)
        x = checkpoint(block, layer, x, noise, use_reentrant=False)
    return x


### END SOLUTION


# %%
# Test: noisy_layers
@check.exercise("noisy_layers", taught="12_training_loops#The second run must repeat the first", locate=False)
def test(t):
    def without_checkpoints(layers, x, generator, norms):
        for layer in layers:
            norms.append(x.detach().norm())
            x = layer(x * torch.rand(x.shape, generator=generator).to(x))
        return x

    def trial(f, x, weights, frozen=False, seed=1, norms=()):
        x, weights = x.clone().requires_grad_(not frozen), [w.clone().requires_grad_() for w in weights]
        run = SimpleNamespace(norms=list(norms), inputs=[[] for _ in weights])

        def layer(k, h):
            run.inputs[k].append(h.detach().clone())
            return (h @ weights[k]).tanh()

        generator = torch.Generator().manual_seed(seed)
        run.y = f([partial(layer, k) for k in range(len(weights))], x, generator, run.norms)
        t.require(torch.is_tensor(run.y), "wrong_type", "the result should be a tensor.")
        cut = "the result has no graph, although the layers have trainable weights."
        t.require(run.y.requires_grad, "graph_cut", cut, f"Here `x.requires_grad` is `{not frozen}`.")
        run.forward_calls = [len(inputs) for inputs in run.inputs]
        run.forward_norms, run.forward_state = len(run.norms), generator.get_state()
        run.y.square().sum().backward()
        leaves = weights if frozen else [*weights, x]
        run.gradients = tuple(torch.zeros_like(leaf) if leaf.grad is None else leaf.grad for leaf in leaves)
        run.state = generator.get_state()
        return run

    def case(x, weights, **options):
        got = t.call(partial(trial, noisy_layers, **options), x=x, weights=weights)
        expected = trial(without_checkpoints, x, weights, **options)
        same = got.y.shape == expected.y.shape and got.y.allclose(expected.y)
        changed = "the result has changed. Each layer must get the same noise as before, from `generator`."
        t.require(same, "result_changed", changed)
        extra = [len(inputs) - calls for inputs, calls in zip(got.inputs, got.forward_calls)]
        mixed = "in backward, the last layer runs in place of the others. Is `layer` an argument of the checkpoint?"
        t.require(all(extra) or extra[-1] < len(extra), "layer_mixed_up", mixed)
        t.require(
            all(extra), "not_checkpointed", "a layer does not run again in backward: it is not checkpointed."
        )
        repeats = all(a.shape == b.shape and a.allclose(b) for a, *_, b in got.inputs)
        differs = "a layer gets different inputs in its first and second runs."
        if not got.state.equal(got.forward_state):
            differs += " The checkpoint still draws from `generator`, and draws again in backward."
        elif got.inputs[-1][0].allclose(got.inputs[-1][-1]):
            differs += " Only the last layer is right. Does the checkpoint read a variable that the loop changes later?"
        t.require(repeats, "second_run_differs", differs)
        t.function(lambda x, weights: trial(noisy_layers, x, weights, **options).gradients)(
            x=x, weights=weights, expect=expected.gradients
        )
        count = f"It has {len(got.norms)} entries, and should have {len(expected.norms)}."
        grows = "`norms` grows during backward. The line that appends to it is inside the checkpoint."
        t.require(len(got.norms) <= got.forward_norms, "logged_twice", grows, count)
        t.require(
            len(got.norms) <= len(expected.norms), "logged_twice", "`norms` has too many entries.", count
        )
        t.require(len(got.norms) == len(expected.norms), "wrong_log", "`norms` has too few entries.", count)
        attached = "an entry of `norms` requires grad, so the list keeps the graph alive."
        t.require(not any(torch.is_tensor(n) and n.requires_grad for n in got.norms), "graph_kept", attached)
        same = torch.allclose(*(t.tensor(list(map(float, run.norms))) for run in (got, expected)))
        t.require(same, "wrong_log", "`norms` should get the norm of each layer's input, before the noise.")
        state = "afterwards, `generator` is not in the state that it would have without checkpoints."
        if got.forward_state.equal(expected.state):
            state = "`generator` is right after the forward pass, but the second runs change its state in backward."
        t.require(got.state.equal(expected.state), "generator_moved", state)

    case(t.floats(2, 3), [t.floats(3, 3) / 3, t.floats(3, 3) / 3])
    case(t.floats(2, 3), [t.floats(3, 2) / 3], frozen=True)
    ### BEGIN HIDDEN TESTS
    t.hidden("layers of different widths, and another generator")
    case(t.strided(3, 2), [t.floats(2, 4) / 3, t.floats(4, 1), t.floats(1, 3)], seed=int(t.integers(2, 99)))
    t.hidden("a list that already has entries")
    case(t.floats(4), [t.floats(4, 4) / 3, t.floats(4, 2) / 3], frozen=True, norms=[1.0, 2.0, 3.0])
    ### END HIDDEN TESTS


# %% [markdown]
# ## Autocast in a custom Function
#
# **Mixed precision** training does some operations in 16 bits, which is faster on a GPU. Inside `with torch.autocast(...)`, PyTorch converts the inputs of certain operators, such as matrix products, to `bfloat16` or `float16`. The parameters stay in `float32`. This Function is right in `float32`, and fails under autocast.


# %%
# Demo: a Function that fails only under autocast
class Project(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight):
        ctx.save_for_backward(x, weight)
        return x @ weight

    @staticmethod
    def backward(ctx, grad_y):
        x, weight = ctx.saved_tensors
        print(f"grad_y: {grad_y.dtype}, weight: {weight.dtype}, autocast: {torch.is_autocast_enabled('cpu')}")
        return grad_y @ weight.T, x.T @ grad_y


x, weight = torch.ones(2, 3), torch.ones(3, 4, requires_grad=True)
with torch.autocast("cpu", dtype=torch.bfloat16):
    y = Project.apply(x, weight)
with show.error():
    y.sum().backward()

print("\nwith backward() inside the block:")
with torch.autocast("cpu", dtype=torch.bfloat16):
    Project.apply(x, weight).sum().backward()

# %% [markdown]
# Autocast was on in `forward`, so the result is `bfloat16`. A gradient has the dtype of its tensor, just as it has its shape, so `grad_y` is `bfloat16` too. But the Function saved the original `float32` tensors. Its `backward` runs under autocast only if `backward()` is called inside the `with` block. PyTorch recommends calling it after the block, and then nothing converts the saved tensors.
#
# PyTorch has a pair of decorators for this. `custom_fwd` notes whether autocast is on, and `custom_bwd` runs `backward` in the same state.


# %%
# Demo: backward in the autocast state of forward
class MixedProject(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu")  # "cuda" on a GPU
    def forward(ctx, x, weight):
        return Project.forward(ctx, x, weight)

    @staticmethod
    @torch.amp.custom_bwd(device_type="cpu")
    def backward(ctx, grad_y):
        grad_x, grad_weight = Project.backward(ctx, grad_y)
        print("backward returns:", grad_weight.dtype)
        return grad_x, grad_weight


with torch.autocast("cpu", dtype=torch.bfloat16):
    y = MixedProject.apply(x, weight)
y.sum().backward()
print("weight.grad:", weight.grad.dtype)

# %% [markdown]
# Our `backward` returned `bfloat16` gradients, and autograd converted each one to the dtype of its input.
#
# The decorators are right when 16 bits are enough. But `bfloat16` keeps only two or three decimal digits. A result can be `float32` and still have lost its other digits in an earlier step. In the next cell, the exact answer is 1.

# %%
# Demo: a float32 result, with the precision of bfloat16
a, b = torch.tensor([[101.0]]), torch.tensor([[10200.0]])
with torch.autocast("cpu", dtype=torch.bfloat16):
    for label, result in {"a @ a - b": a @ a - b, "with .float()": a.float() @ a.float() - b}.items():
        print(f"{label:14}{result.item():6}  {result.dtype}")
    with torch.autocast("cpu", enabled=False):
        print(f"{'autocast off':14}{(a @ a - b).item():6}")

# %% [markdown]
# The product was rounded to `bfloat16`. The subtraction then gave a `float32` result, because `b` is `float32`. Calling `.float()` does not help, because autocast converts the inputs of `@` back to 16 bits. The two decorators, as we used them above, do not help either: they keep autocast on. (With its option [`cast_inputs`](https://docs.pytorch.org/docs/stable/amp.html#torch.amp.custom_fwd), `custom_fwd` converts the inputs and switches autocast off.)

# %% [markdown] exercise="distances_in_float32" points=3 minutes=16
# ### Keep a Function in float32
#
# `SquaredDistances` gives the squared distance from each row of `x` to each row of `centres`. It subtracts large numbers that are almost equal, so under autocast some of its "squared distances" are negative.
#
# Repair it, so that **both passes** compute in `float32`, and the result is `float32`. That must hold without autocast and under autocast on the CPU, even if the caller runs `backward()` inside the `with` block. `centres` is always `float32`. Under autocast, `x` may come from an earlier layer, and so have 16 bits. The caller's autocast must still be on after the call.
#
# Hint 1: Which operators here does autocast convert? If you stop it from converting, what happens to a product of a 16-bit tensor and a 32-bit one?
#
# Hint 2: Two things are needed, in each pass: autocast must not lower the precision, and an input that already has 16 bits must be converted before any arithmetic.


# %%
# Answer: distances_in_float32
class SquaredDistances(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, centres):
        ctx.save_for_backward(x, centres)
        return x.square().sum(1)[:, None] + centres.square().sum(1) - 2 * x @ centres.T

    @staticmethod
    def backward(ctx, grad_y):
        x, centres = ctx.saved_tensors
        grad_x = 2 * (grad_y.sum(1)[:, None] * x - grad_y @ centres)
        grad_centres = 2 * (grad_y.sum(0)[:, None] * centres - grad_y.T @ x)
        return grad_x, grad_centres


### BEGIN SOLUTION (replaces the code above)
# Why: with autocast off, operators use the dtypes that they are given, so x must be converted by hand.
#   custom_fwd(cast_inputs=torch.float32) with custom_bwd does the same, for one fixed type of device.
class SquaredDistances(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, centres):
        x = x.float()
        ctx.save_for_backward(x, centres)
        with torch.autocast(x.device.type, enabled=False):
            return x.square().sum(1)[:, None] + centres.square().sum(1) - 2 * x @ centres.T

    @staticmethod
    def backward(ctx, grad_y):
        x, centres = ctx.saved_tensors
        with torch.autocast(x.device.type, enabled=False):
            grad_x = 2 * (grad_y.sum(1)[:, None] * x - grad_y @ centres)
            grad_centres = 2 * (grad_y.sum(0)[:, None] * centres - grad_y.T @ x)
        return grad_x, grad_centres


### END SOLUTION


# %%
# Test: distances_in_float32
@check.exercise(
    "distances_in_float32", taught="12_training_loops#Autocast in a custom Function", locate=False
)
def test(t):
    def exact(x, centres):
        return (x[:, None] - centres).square().sum(2)

    t.custom_function(SquaredDistances, like=exact)(x=t.floats(2, 3).float(), centres=t.floats(4, 3).float())

    def under_autocast(x, centres, grad_y, dtype, inside):
        x, centres = x.clone().requires_grad_(), centres.clone().requires_grad_()
        with torch.autocast("cpu", dtype=dtype):
            y = SquaredDistances.apply(x, centres)
            left_off = "it switches autocast off, and leaves it off for the caller's later layers."
            t.require(torch.is_autocast_enabled("cpu"), "autocast_left_off", left_off)
            t.require(
                y.dtype == torch.float32, "result_in_16_bits", "under autocast, the result has 16 bits."
            )
            if inside:
                y.backward(grad_y)
        if not inside:
            y.backward(grad_y)
        return y, x.grad, centres.grad

    def case(rows, count, x_dtype, dtype, inside):
        x, centres = (30 + t.floats(rows, 3) / 3).to(x_dtype), (30 + t.floats(count, 3) / 3).float()
        grad_y = t.floats(rows, count).float()
        run = partial(under_autocast, grad_y=grad_y, dtype=dtype, inside=inside)
        y, gradients = torch.autograd.functional.vjp(exact, (x.double(), centres.double()), grad_y.double())
        for name, got, expected in zip(
            ["the result", "the gradient of `x`", "the gradient of `centres`"],
            t.call(run, x=x, centres=centres),
            [y, *gradients],
        ):
            which = "forward" if expected is y else "backward"
            cause = " Is `x` converted before any arithmetic?"
            if x_dtype == torch.float32 and which == "backward" and inside:
                cause = (
                    " It runs under the caller's autocast: what `forward` switches off does not carry over."
                )
            elif x_dtype == torch.float32:
                cause = " Its inputs are `float32`, so is the CPU's autocast still on at its matrix product?"
            t.require(
                got.double().allclose(expected, rtol=torch.finfo(got.dtype).eps, atol=5e-3),
                f"{which}_in_16_bits",
                f"it is right without autocast, but under autocast `{which}` loses precision.{cause}",
                f"With values near 30, {name} is wrong by up to {(got - expected).abs().max():.2g}.\n"
                f"`x` is `{x_dtype}`, and `backward()` is called {'inside' if inside else 'after'} the `with` block.",
            )

    t.diagnose(
        "dtypes_mixed",
        "when `x` has 16 bits, an operator gets two dtypes, and autocast is not on there to convert them.",
        when=lambda a: (
            a.inputs["x"].element_size() == 2 and isinstance(a.error, RuntimeError) and "type" in str(a.error)
        ),
    )
    case(2, 4, torch.float32, torch.bfloat16, inside=False)
    case(2, 4, torch.bfloat16, torch.bfloat16, inside=False)
    case(2, 4, torch.float32, torch.bfloat16, inside=True)
    ### BEGIN HIDDEN TESTS
    t.hidden("autocast to `float16`")
    case(5, 3, torch.float16, torch.float16, inside=False)
    t.hidden("a 16-bit input, with `backward()` inside the `with` block")
    case(1, 6, torch.bfloat16, torch.bfloat16, inside=True)
    ### END HIDDEN TESTS


# %% [markdown]
# ## Loss scaling
#
# Scripts that train in `float16` use a `GradScaler`, whose calls this section explains one by one. Many also **clip** the gradient: if its norm is above a limit, `clip_grad_norm_` scales it down to that limit, and returns the norm that it had before. This loop has both, and it learns nothing.


# %%
# Demo: with a scaler and clipping, the loss does not move
def fit(scaled):
    torch.manual_seed(0)
    model, x = nn.Linear(4, 1), torch.randn(32, 4)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    scaler = torch.amp.GradScaler("cpu", enabled=scaled)
    for _ in range(30):
        optimizer.zero_grad()
        with torch.autocast("cpu", dtype=torch.float16):
            loss = F.mse_loss(model(x), x[:, :1])
        scaler.scale(loss).backward()
        clip_grad_norm_(model.parameters(), max_norm=1.0)
        scaler.step(optimizer)
        scaler.update()
        yield loss.item()


show.lines(
    range(30),
    {"scaler off": list(fit(scaled=False)), "scaler on": list(fit(scaled=True))},
    xlabel="step",
    ylabel="loss",
    alt="With the scaler off, the loss falls almost to zero. With it on, the loss does not move.",
)

# %% [markdown]
# To see why, we need to know what the scaler is for. `float16` has a narrow range.

# %%
# Demo: very small and very large numbers in 16 bits
numbers = torch.tensor([1e-9, 1e-7, 1.0, 6e4, 7e4])
show.tensors(float32=numbers, float16=numbers.half(), bfloat16=numbers.bfloat16())

# %% [markdown]
# In `float16`, a number below about $3 \cdot 10^{-8}$ becomes 0, which is called **underflow**. A number above about 65,500 becomes infinity, which is **overflow**. Gradients are often small enough to underflow. (`bfloat16` has about the range of `float32`, so it needs no scaler.)
#
# Backward is linear in the upstream gradient. If we multiply the loss by a **loss scale**, every gradient is multiplied by the same number. Move the slider until almost all of these example gradients fit. What happens if you go further?

# %%
# Demo: choose a loss scale
torch.manual_seed(0)
show.loss_scale_explorer(1e-7 * (3 * torch.randn(2000)).exp())

# %% [markdown]
# The best scale is the largest one that causes no overflow, and it changes during training. So the scaler finds it by trial. The next cell follows one weight through two steps. In the second step, the scaled gradient is too large for `float16`.

# %%
# Demo: what each method of the scaler does
w = torch.zeros((), requires_grad=True)
optimizer, scaler = torch.optim.SGD([w], lr=1.0), torch.amp.GradScaler("cpu", init_scale=1024)


def state_after(call):
    print(f"   {call:23} w.grad = {w.grad.item():<6g} w = {w.item():<3g} scale = {scaler.get_scale():g}")


for gradient in (3, 100):
    print("the true gradient is", gradient)
    optimizer.zero_grad()
    scaler.scale((gradient * w.half()).float()).backward()
    state_after("scale(loss).backward()")
    scaler.step(optimizer)
    state_after("step(optimizer)")
    scaler.update()
    state_after("update()")

# %% [markdown]
# `scaler.step` first **unscales**: it divides each `.grad` by the scale. It then calls `optimizer.step()`, unless a gradient is infinite or NaN. After such a skipped step, `update` halves the scale. After many steps with no overflow (2000 by default), it doubles the scale. So a few skipped steps are normal.
#
# That explains our bug. The loop clipped the *scaled* gradient to a norm of 1, and `scaler.step` then divided it by the scale, which by default starts at $2^{16}$. To work with the true gradients before the step, you can unscale them early. The scaler remembers that you did.

# %%
# Demo: unscaling early, and unscaling twice
optimizer.zero_grad()
scaler.scale(3 * w).backward()
scaler.unscale_(optimizer)
state_after("unscale_(optimizer)")
with show.error():
    scaler.unscale_(optimizer)
scaler.step(optimizer)
state_after("step(optimizer)")
scaler.update()

# %% [markdown] exercise="scaled_step" points=3 minutes=12
# ### Repair a step with accumulation and clipping
#
# `scaled_step` uses **gradient accumulation**: it takes one optimizer step for several small batches. `model(batch)` returns the loss of one batch. Repair the function, so that:
#
# - the step uses the gradient of the mean of these losses, clipped to a norm of at most `max_norm`;
# - it returns the norm of that gradient before clipping, and without the loss scale;
# - each batch still has its own scaled backward pass, before the next batch's forward pass;
# - after an overflow, the step is still skipped and the scale is still lowered.
#
# Hint 1: After each line, what does `.grad` hold: a part of the sum or all of it, scaled or not?
#
# Hint 2: You can add gradients only while they all have the same scale. Clipping needs the complete sum, at its true size.


# %%
# Answer: scaled_step
def scaled_step(model, batches, optimizer, scaler, max_norm):
    optimizer.zero_grad()
    for batch in batches:
        scaler.scale(model(batch) / len(batches)).backward()
        norm = clip_grad_norm_(model.parameters(), max_norm)
    scaler.step(optimizer)
    scaler.update()
    return norm


### BEGIN SOLUTION (replaces the code above)
# Why: the order is accumulate, unscale, clip, step, update. Clipping is not linear, so it must see the
#   whole sum. scaler.step knows that the gradients are unscaled, and whether they were finite.
def scaled_step(model, batches, optimizer, scaler, max_norm):
    optimizer.zero_grad()
    for batch in batches:
        scaler.scale(model(batch) / len(batches)).backward()
    scaler.unscale_(optimizer)
    norm = clip_grad_norm_(model.parameters(), max_norm)
    scaler.step(optimizer)
    scaler.update()
    return norm


### END SOLUTION


# %%
# Test: scaled_step
@check.exercise("scaled_step", taught="12_training_loops#Loss scaling", locate=False)
def test(t):
    class Model(nn.Module):
        """Two weights that start at 0. The gradient of a batch's loss is the batch itself."""

        def __init__(self):
            super().__init__()
            self.a, self.b = nn.Parameter(torch.zeros(())), nn.Parameter(torch.zeros(()))
            self.events, self.upstream = [], []

        def forward(self, batch):
            if not self.events:
                self.old_gradient = self.b.grad is not None and bool(self.b.grad != 0)
            self.events.append("forward")
            loss = self.a * batch[0] + self.b * batch[1]
            loss.register_hook(
                lambda grad: self.events.append("backward") or self.upstream.append(grad.item())
            )
            return loss

        def weights(self):
            return torch.stack([self.a, self.b]).detach()

    def clipped(gradient, max_norm):
        return gradient * min(1, max_norm / gradient.norm())

    def start(scale, **options):
        model = Model()
        return (
            model,
            torch.optim.SGD(model.parameters(), lr=1.0),
            torch.amp.GradScaler("cpu", init_scale=scale, **options),
        )

    def case(training, batches, max_norm):
        model, optimizer, scaler = training
        batches = torch.as_tensor(batches).float()
        before, scale, mean = model.weights(), scaler.get_scale(), batches.mean(0)
        model.events, model.upstream = [], []
        norm = t.call(
            lambda batches, max_norm: scaled_step(model, list(batches), optimizer, scaler, max_norm),
            batches=batches,
            max_norm=max_norm,
        )
        used, expected = before - model.weights(), clipped(mean, max_norm)
        in_turn = "each batch should have one forward pass and then one backward pass, before the next batch."
        t.require(model.events == ["forward", "backward"] * len(batches), "not_accumulated_in_turn", in_turn)
        unscaled = "the loss is not scaled before backward, so small gradients would underflow in `float16`."
        t.require(min(map(abs, model.upstream)) > 1, "loss_not_scaled", unscaled)
        if not (scale * mean).isfinite().all():
            stepped = "after an overflow, the weights still change. Which call checks the gradients first?"
            if model.weights().isfinite().all():
                stepped = "after an overflow, the step is not skipped. Are the infinite values removed before the scaler sees them?"
            t.require(not used.any(), "overflow_not_skipped", stepped)
            t.require(
                scaler.get_scale() < scale,
                "scale_not_updated",
                "after an overflow, the scale is not lowered.",
            )
            return

        def near(a, b):
            return bool((a - b).norm() <= 1e-3 * b.norm())

        running = torch.zeros(2)
        for batch in batches:
            running = clipped(running + batch / len(batches), max_norm)
        detail = f"The mean gradient is `{mean.tolist()}`, and the scale is {scale:g}.\n"
        evidence = f"{detail}The step used [{used[0]:.4g}, {used[1]:.4g}], and not [{expected[0]:.4g}, {expected[1]:.4g}]."
        for fits, kind, message in [
            (model.old_gradient, "old_gradient_kept", "the gradient of the step before is still in `.grad`."),
            (not used.any(), "no_step", "the weights do not change."),
            (near(used, expected / scale), "step_too_small", "the step is too small by a factor of the loss scale. `scaler.step` divides by the scale, unless `unscale_` was called."),
            (near(used.norm(), torch.tensor(max_norm / scale)), "step_too_small", "the gradient is clipped while it is still scaled."),
            (near(used, mean), "not_clipped", "the step uses a gradient that is not clipped."),
            (near(used, running), "clipped_each_batch", "it clips after each batch, and not the complete sum."),
            (near(used, clipped(batches[-1] / len(batches), max_norm)), "last_batch_only", "only the last batch counts."),
            (near(used, clipped(batches.sum(0), max_norm)), "losses_summed", "it uses the sum of the losses, not their mean."),
            (True, "wrong_step", "the step does not use the clipped gradient of the mean loss."),
        ]:  # fmt: skip
            t.require(near(used, expected) or not fits, kind, message, evidence)
        is_number = isinstance(norm, float) or (torch.is_tensor(norm) and norm.numel() == 1)
        t.require(is_number, "wrong_type", "the result should be one number, the norm.")
        norm = torch.tensor(float(norm))
        for fits, kind, message in [
            (
                near(norm, scale * mean.norm()),
                "norm_scaled",
                "the norm that it returns includes the loss scale.",
            ),
            (
                near(2 * norm, mean.norm()) and scaler.get_scale() == 2 * scale,
                "norm_new_scale",
                "it divides the norm by the scale after `update()` has changed that scale.",
            ),
            (near(norm, expected.norm()), "norm_after_clipping", "it returns the norm after clipping."),
            (True, "wrong_norm", "it does not return the norm of the gradient of the mean loss."),
        ]:
            t.require(near(norm, mean.norm()) or not fits, kind, message, f"{detail}It returns {norm:.4g}.")

    t.diagnose(
        "unscaled_twice",
        "it calls `unscale_` a second time before `update`. Gradients are unscaled once, when the sum is complete.",
        when=lambda attempt: "unscale_() has already been called" in str(attempt.error),
    )
    t.diagnose(
        "unscaled_late",
        "it calls `unscale_` after `step`, which has already unscaled the gradients and used them.",
        when=lambda attempt: "being called after step()" in str(attempt.error),
    )
    case(start(1024), [[6, 0], [0, 8]], max_norm=10.0)
    case(start(1024), [[6, 0], [0, 8]], max_norm=1.0)
    training = start(1024)
    case(training, [[6, 0], [0, 1e38]], max_norm=1.0)
    case(training, [[1, 2], [3, -4]], max_norm=1.0)
    ### BEGIN HIDDEN TESTS
    t.hidden("several steps, with other scales and numbers of batches")
    training = start(2 ** int(t.integers(5, 15)))
    case(training, t.floats(3, 2) + 4, max_norm=0.5)
    case(training, t.floats(1, 2) + 4, max_norm=50.0)
    t.hidden("an overflow in the first batch, after steps that succeeded")
    case(training, [[1e38, 1], [1, 1], [1, 1]], max_norm=2.0)
    case(training, t.floats(4, 2) - 4, max_norm=2.0)
    t.hidden("a step after which the scale grows")
    case(start(256, growth_interval=1), t.floats(2, 2) + 4, max_norm=0.25)
    ### END HIDDEN TESTS


# %% [markdown]
# ## An optimizer with the wrong parameters
#
# You add an adapter to a model, or unfreeze a layer, and it never trains, although it has a gradient. Backward fills the `.grad` of the tensors that the **model** used. `step()` changes the tensors that the **optimizer** was given when it was made. Nothing checks that these are the same objects. The next cell makes an optimizer, changes the model in one of five ways, and then takes a step.


# %%
# Demo: a gradient, but no step
def step_after(change, frozen):
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1).requires_grad_(not frozen))
    optimizer = torch.optim.SGD([p for p in model.parameters() if p.requires_grad], lr=0.1)
    change(model)
    bias = model[-1].bias
    before = bias.clone()
    model(bias.new_ones(2)).backward()
    optimizer.step()
    return f"last layer has a gradient: {bias.grad is not None}, and changes: {not bias.equal(before)}"


changes = {
    "add a layer": lambda model: model.append(nn.Linear(1, 1)),
    "unfreeze a layer": lambda model: model.requires_grad_(),
    "load with assign=True": lambda model: model.load_state_dict(model.state_dict(), assign=True),
    "load without it": lambda model: model.load_state_dict(model.state_dict()),
    "change the dtype": lambda model: model.double(),
}
for label, change in changes.items():
    print(f"{label:22}", step_after(change, frozen=label == "unfreeze a layer"))

# %% [markdown]
# In the first three cases, the last layer has a gradient, but does not change. The model has a trainable parameter that the optimizer never got. `assign=True` puts the loaded tensors in place of the parameters, instead of copying their values. The new parameters have the same names and values as the old ones, but they are other objects. The last two changes keep the same objects, and are safe.
#
# A check of the gradients cannot find this bug, because they are right. The usual repair is to **make the optimizer last**, when the model is complete. In the middle of training, that would lose the optimizer's state, such as its momentum. But an optimizer keeps its parameters in **groups**, each with its own settings, and you can add a group.

# %%
# Demo: the groups of an optimizer
first, second = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.zeros(2))
optimizer = torch.optim.SGD([{"params": [first], "lr": 0.001}], lr=0.1)
optimizer.add_param_group({"params": [second]})
for group in optimizer.param_groups:
    print(f"lr = {group['lr']:<5}  shapes: {[tuple(p.shape) for p in group['params']]}")

# %% [markdown] exercise="add_missing_parameters" points=2 minutes=13
# ### Give an optimizer the parameters that it lacks
#
# Find the parameters of `model` that require grad, and that `optimizer` does not hold in any group. Add them to it as **one** new group, with the optimizer's default settings. If there are none, add no group. Leave the existing groups and the optimizer's state as they are.
#
# Return a list of the names of the added parameters, as `model.named_parameters()` gives them and in that order.
#
# Hint 1: When are two parameters "the same" for an optimizer? What does `==` do with two tensors, and which Python operator calls it for you?
#
# Hint 2: Compare objects, and not values, shapes or memory addresses. For a list of tensors, `in` compares values, so you need another way to ask.


# %%
# Answer: add_missing_parameters
def add_missing_parameters(model, optimizer):
    ### BEGIN SOLUTION
    # Why: an optimizer updates the objects that it holds, so only identity matters. A tensor's hash is its
    #   id, and a set finds it by that. named_parameters gives a shared parameter only once.
    held = {p for group in optimizer.param_groups for p in group["params"]}
    missing = {name: p for name, p in model.named_parameters() if p.requires_grad and p not in held}
    if missing:
        optimizer.add_param_group({"params": list(missing.values())})
    return list(missing)
    ### END SOLUTION


# %%
# Test: add_missing_parameters
@check.exercise("add_missing_parameters", taught="12_training_loops#An optimizer with the wrong parameters")
def test(t):
    def start(width=2):
        """Three layers. The optimizer holds the first two in separate groups, and has taken a step."""
        model = nn.Sequential(*(nn.Linear(width, width) for _ in range(3)))
        groups = [{"params": layer.parameters(), "lr": 0.01} for layer in model[:2]]
        optimizer = torch.optim.SGD(groups, lr=0.5, momentum=0.9)
        model[:2](torch.ones(width)).sum().backward()
        optimizer.step()
        return model, optimizer

    def described(optimizer):
        groups = [group | {"params": list(map(id, group["params"]))} for group in optimizer.param_groups]
        return groups, {
            id(p): state["momentum_buffer"].tolist() for p, state in optimizer.state.items() if state
        }

    def case(model, optimizer, expect, situation):
        (groups, state), parameters = described(optimizer), dict(model.named_parameters())
        frozen = [name for name, p in parameters.items() if not p.requires_grad]
        names = t.call(lambda: add_missing_parameters(model, optimizer))
        is_list = isinstance(names, list) and all(isinstance(name, str) for name in names)
        t.require(is_list, "wrong_type", "the result should be a list of names.")
        detail = f"Here {situation}.\nIt returns `{names}`, and should return `{expect}`."
        t.require(not set(names) & set(frozen), "frozen_added", "it includes a frozen parameter.", detail)
        t.require(set(expect) <= set(names), "parameter_missed", "it misses a parameter.", detail)
        t.require(
            names == expect, "wrong_names", "these are not the missing names, in the model's order.", detail
        )
        groups_now, state_now = described(optimizer)
        kept = groups_now[: len(groups)] == groups and state_now == state
        t.require(kept, "optimizer_changed", "it changes an existing group, or the optimizer's state.")
        added = groups_now[len(groups) :]
        t.require(expect or not added, "empty_group", "it adds a group, although nothing is missing.")
        if expect:
            t.require(added, "not_added", "the names are right, but the optimizer has no new group.")
            t.require(len(added) == 1, "several_groups", "it adds several groups, and not one.")
            same = sorted(added[0]["params"]) == sorted(id(parameters[name]) for name in expect)
            t.require(
                same, "wrong_group", "the new group does not hold exactly the model's missing parameters."
            )
            defaults = all(added[0].get(key) == value for key, value in optimizer.defaults.items())
            t.require(
                defaults, "wrong_settings", "the new group does not have the optimizer's default settings."
            )

    t.diagnose(
        "values_compared",
        "it compares the values of tensors. `==` does that, and so does `in` with a list.",
        when=lambda a: "Boolean value of Tensor" in str(a.error) or "must match the size of" in str(a.error),
    )
    t.diagnose(
        "already_held",
        "it adds a parameter that the optimizer already holds. Does it look at every group in `optimizer.param_groups`?",
        when=lambda attempt: "more than one parameter group" in str(attempt.error),
    )
    model, optimizer = start()
    case(model, optimizer, ["2.weight", "2.bias"], "the optimizer lacks the last layer")
    case(model, optimizer, [], "the optimizer holds every parameter")
    model, optimizer = start()
    model[2].weight.requires_grad_(False)
    case(model, optimizer, ["2.bias"], "the optimizer lacks the last layer, whose weight is frozen")
    model, optimizer = start()
    model[0].bias = nn.Parameter(model[0].bias.detach())
    replaced = "`0.bias` was replaced by a new parameter, with the same values and the same memory"
    case(model, optimizer, ["0.bias", "2.weight", "2.bias"], replaced)
    ### BEGIN HIDDEN TESTS
    t.hidden("a parameter that two layers share")
    model, optimizer = start(int(t.integers(3, 7)))
    model.append(nn.Linear(2, 2, bias=False))
    model[3].weight = model[2].weight
    case(model, optimizer, ["2.weight", "2.bias"], "the last two layers share their weight")
    t.hidden("a model that was loaded with `assign=True`")
    model, optimizer = start(1)
    model.load_state_dict(model.state_dict(), assign=True)
    case(model, optimizer, list(model.state_dict()), "every parameter was replaced")
    ### END HIDDEN TESTS


# %% [markdown]
# ## A running loss that keeps every graph
#
# A script runs for an hour, and then runs out of memory. The cause is often one line that is there only for logging: `total += loss`. That addition is recorded like any other. Here is the graph of `total` after three steps.

# %%
# Demo: the graph of a running loss
w, total = torch.ones(2, requires_grad=True), 0
for _ in range(3):
    loss = w.exp().sum()
    loss.backward()
    total += loss
show.graph(total, w=w, total=total)

# %% [markdown]
# A tensor keeps its node alive, and a node keeps the nodes before it. So `total` holds the graph of every step. How much memory that costs depends on whether a backward pass has freed the saved tensors.


# %%
# Demo: the memory that a running loss holds
def kilobytes_held(steps, backward, keep):
    def loop():
        w, total = torch.ones((), requires_grad=True), 0
        for _ in range(steps):
            loss = (w * torch.ones(2500)).tanh().mean()
            if backward:
                loss.backward()
            total += keep(loss)
        return total

    return check.measure(loop).held_bytes / 1000


steps = [1, 4, 8, 12, 16]
show.lines(
    steps,
    {
        "loss, with no backward": [kilobytes_held(n, False, lambda loss: loss) for n in steps],
        "loss, after backward": [kilobytes_held(n, True, lambda loss: loss) for n in steps],
        "loss.item(), no backward": [kilobytes_held(n, False, torch.Tensor.item) for n in steps],
    },
    xlabel="steps",
    ylabel="kB of tensors that total holds",
    alt="With no backward, the sum holds 20 kB more at each step. The other two lines stay at zero.",
)

# %% [markdown]
# After a backward pass, only the nodes remain. They are small, and this plot does not count them, but their number grows at every step. With no backward pass, all the saved tensors remain too. That happens in a validation loop without `no_grad`, and with a metric that is computed from the output but is not part of the loss.
#
# So before you keep a tensor from one step to the next, ask what else it keeps alive.

# %% [markdown] exercise="train_and_log" points=2 minutes=12
# ### Repair two memory leaks
#
# `train_and_log` trains for one epoch. It returns two tensors: the loss of each step, and the first row of each step's output. The numbers are right, but its memory use grows quickly.
#
# Repair it, with the same training and the same numbers. The two results must not require grad. **While the loop runs**, it must not keep the graph or the whole output of old steps. The variables of the step just before may still be alive.
#
# Hint 1: Which two lines store something that lasts longer than its step? For each stored tensor, what is its `grad_fn`, and whose memory does it use?
#
# Hint 2: An assignment to an index is recorded like any other operation. And `detach()` removes the graph, but it does not make a copy: see views in lesson 02.


# %%
# Answer: train_and_log
def train_and_log(model, batches, optimizer):
    losses, examples = torch.zeros(len(batches)), []
    for step, (x, target) in enumerate(batches):
        optimizer.zero_grad()
        output = model(x)
        loss = F.mse_loss(output, target)
        loss.backward()
        optimizer.step()
        losses[step] = loss
        examples.append(output[0].detach())
    return losses, torch.stack(examples)


### BEGIN SOLUTION (replaces the code above)
# Why: the assignment joined each step's graph to the graph of losses. output[0] is a view, and even when
#   it is detached it keeps the memory of the whole output. A clone has only its own row.
def train_and_log(model, batches, optimizer):
    losses, examples = torch.zeros(len(batches)), []
    for step, (x, target) in enumerate(batches):
        optimizer.zero_grad()
        output = model(x)
        loss = F.mse_loss(output, target)
        loss.backward()
        optimizer.step()
        losses[step] = loss.detach()
        examples.append(output[0].detach().clone())
    return losses, torch.stack(examples)


### END SOLUTION


# %%
# Test: train_and_log
@check.exercise(
    "train_and_log", taught="12_training_loops#A running loss that keeps every graph", locate=False
)
def test(t):
    class Watched(nn.Module):
        """Before each step, notes whether a graph from two or more steps ago is still alive."""

        def __init__(self, weight, stop_at=None):
            super().__init__()
            self.weight, self.stop_at = nn.Parameter(weight.clone()), stop_at
            self.markers, self.graph_kept = [], False

        def forward(self, x):
            self.graph_kept |= any(marker() is not None for marker in self.markers[:-1])
            if len(self.markers) == self.stop_at:
                raise InterruptedError
            output = x @ self.weight
            if output.requires_grad:
                marker = output.grad_fn.metadata["marker"] = torch.empty(0)
                self.markers.append(weakref.ref(marker))
            return output

    def train(model, xs, targets):
        return train_and_log(model, list(zip(xs, targets)), torch.optim.SGD(model.parameters(), lr=0.05))

    def bytes_held_after(steps):
        """For outputs of 4000 bytes each."""

        def stopped(xs, targets):
            try:
                train(Watched(torch.zeros(2, 2), stop_at=steps), xs, targets)
            except InterruptedError as error:
                return error  # Its traceback keeps the loop's variables alive.

        return t.measure(partial(stopped, torch.ones(7, 500, 2), torch.ones(7, 500, 2))).held_bytes

    def by_formula(weight, xs, targets):
        losses, examples = [], []
        for x, target in zip(xs, targets):
            losses.append((x @ weight - target).square().mean())
            examples.append(x[0] @ weight)
            weight = weight - 0.05 * 2 * x.T @ (x @ weight - target) / target.numel()
        return torch.stack(losses), torch.stack(examples), weight

    def case(steps, rows, width):
        weight, xs, targets = (
            t.floats(*s).float() for s in [(2, width), (steps, rows, 2), (steps, rows, width)]
        )
        model = Watched(weight)
        got = t.call(partial(train, model, xs, targets))
        losses, examples, trained = by_formula(weight, xs, targets)
        same = model.weight.allclose(trained, rtol=1e-3, atol=1e-4)
        t.require(same, "training_changed", "the model is no longer trained in the same way.")
        t.same(got, (losses, examples))
        graph = "while the loop runs, the graphs of old steps stay alive. It stores a tensor that has a `grad_fn`, or a view of one. Detaching after the loop is too late."
        for name, result, other in [("losses", *got), ("rows", *got[::-1])]:
            if result.requires_grad and not other.requires_grad:
                graph = f"while the loop runs, the graphs of old steps stay alive. The {name} that it stores have a `grad_fn`."
        t.require(not model.graph_kept, "graph_kept", graph)
        t.require(not any(x.requires_grad for x in got), "not_detached", "a result still requires grad.")

    case(steps=4, rows=3, width=2)
    growth = (bytes_held_after(6) - bytes_held_after(2)) // 4
    t.require(
        growth < 2000,
        "output_kept",
        "no old graph is kept, but each step leaves far more in memory than one row. Does the loop store a view?",
        f"Memory use grows by {growth} bytes in each step. A whole output has 4000 bytes, and a row has 8.",
    )
    ### BEGIN HIDDEN TESTS
    t.hidden("more steps, and other shapes")
    case(steps=int(t.integers(5, 9)), rows=4, width=3)
    t.hidden("a single step")
    case(steps=1, rows=2, width=1)
    ### END HIDDEN TESTS


# %% [markdown]
# ## Module hooks
#
# People often need the output of a layer deep inside a model: to plot it, or to use it in an extra loss. A **forward hook** gives it without changing the model's code. After `layer.register_forward_hook(hook)`, each call of the layer ends with `hook(layer, inputs, output)`. Here the hook should record the output of a linear layer.

# %%
# Demo: the recorded output has no negative numbers
torch.manual_seed(1)
model, x, recorded = nn.Sequential(nn.Linear(3, 4), nn.ReLU(inplace=True)), torch.randn(2, 3), []
true_output = model[0](x)
handle = model[0].register_forward_hook(lambda layer, inputs, output: recorded.append(output))
model(x)
handle.remove()
model(x)  # not recorded
print(len(recorded), "output is recorded")
print("its node is", recorded[0].grad_fn.name(), "and its version is", recorded[0]._version)
show.grids(show.Grid("the layer returned", true_output), show.Grid("recorded", recorded[0], true_output < 0))

# %% [markdown]
# The hook kept the tensor itself, and the next layer overwrote it. There is no version error, because only autograd's own saves are checked.
#
# A hook stays on its module until you call `remove()` on the **handle** that you got when you registered it. If you forget, the hook runs at every later step, and a list like `recorded` keeps every graph alive.
#
# There are hooks for the backward pass too. The next cell puts all four of these kinds on one layer, and uses that layer **twice**.
#
# | Kind | Registered on | It is given |
# |:--|:--|:--|
# | forward hook | a module | the module, its inputs and its output |
# | full backward hook | a module | the module, and the gradients of its inputs and of its outputs |
# | tensor hook, as in lesson 07 | any tensor that requires grad | that tensor's gradient |
# | post-accumulate hook | a leaf, such as a parameter | the leaf, once its `.grad` is updated |

# %%
# Demo: when each kind of hook runs
layer = nn.Linear(1, 1, bias=False)
nn.init.constant_(layer.weight, 3)
layer.register_forward_hook(lambda layer, inputs, output: print("forward hook: output", output.item()))
layer.register_full_backward_hook(
    lambda layer, of_inputs, of_outputs: print("backward hook: gradient of the output", of_outputs[0].item())
)
layer.weight.register_hook(
    lambda grad: print("tensor hook: gradient of the weight", grad.item(), "and .grad is", layer.weight.grad)
)
layer.weight.register_post_accumulate_grad_hook(
    lambda p: print("post-accumulate hook: .grad is", p.grad.item())
)
layer(layer(torch.ones(1, requires_grad=True))).backward()

# %% [markdown]
# The two **module** hooks run once for each call of the layer. A backward hook runs only after the gradient has passed through the whole layer. Backward goes through the second call first (gradient 1), and then through the first (gradient 3). On that last step, the weight's gradient is complete, so its hooks run just before the layer's.
#
# The two hooks on the **parameter** run once for each backward pass. Each call of the layer gives the weight a gradient of 3, and autograd first adds these two. The tensor hook sees the sum, 6, before it goes into `.grad`. The post-accumulate hook runs just after. The next section depends on this.
#
# A full backward hook passes the layer's output through a custom Function that returns it unchanged. That makes it a protected view, as in lesson 05: autograd refuses a write to it. So adding such a hook can break a model that worked.

# %%
# Demo: a backward hook before an in-place layer
with model[0].register_full_backward_hook(lambda layer, of_inputs, of_outputs: None), show.error():
    model(x)

# %% [markdown] exercise="layer_outputs" points=3 minutes=15
# ### Record the outputs of a layer
#
# `layer` is a module somewhere inside `model`, and it returns one tensor. Run `model(x)` once. Return its result, and a list with the output of each call of `layer`, in order. The model may call the layer any number of times.
#
# Each entry must have the values **that the layer returned**, even if a later layer works in place. It must also stay in the graph, so that an extra loss on it trains the model. Afterwards the layer must have the same hooks as before, even if the model raises an error. Let such an error reach your caller.
#
# Hint 1: Which operation gives a tensor its own memory, and still lets gradients through? Which of your lines are skipped if the model raises an error?
#
# Hint 2: The hook runs before the next layer does, so that is the moment to protect the values. Python's `try` has a clause that always runs. If a forward hook returns a value, that value replaces the layer's output.


# %%
# Answer: layer_outputs
def layer_outputs(model, layer, x):
    ### BEGIN SOLUTION
    # Why: a clone has its own memory and version counter, and passes gradients back. detach would do the
    #   opposite on both points. append returns None, so the model goes on with the original tensor.
    outputs = []
    handle = layer.register_forward_hook(lambda module, inputs, output: outputs.append(output.clone()))
    try:
        return model(x), outputs
    finally:
        handle.remove()
    ### END SOLUTION


# %%
# Test: layer_outputs
@check.exercise("layer_outputs", taught="12_training_loops#Module hooks")
def test(t):
    class Times(nn.Module):
        def __init__(self, weight):
            super().__init__()
            self.weight, self.calls = weight, 0

        def forward(self, h):
            self.calls += 1
            return h * self.weight

    def build(weight, uses):
        """`uses` times: the layer, and then an in-place ReLU."""
        layer = Times(weight)
        return nn.Sequential(*[layer, nn.ReLU(inplace=True)] * uses, nn.Tanh()), layer

    def by_hand(x, weight, uses):
        outputs = []
        for _ in range(uses):
            outputs.append(x * weight)
            x = outputs[-1].relu()
        return x.tanh(), outputs

    def case(x, weight, uses):
        model, layer = build(weight.clone().requires_grad_(), uses)
        layer.register_forward_hook(lambda module, inputs, output: None)
        hooks = dict(layer._forward_hooks)
        got, (y, expected) = t.call(partial(layer_outputs, model, layer), x=x), by_hand(x, weight, uses)
        is_pair = (
            isinstance(got, tuple) and len(got) == 2 and torch.is_tensor(got[0]) and isinstance(got[1], list)
        )
        t.require(is_pair, "wrong_type", "the result should be a pair: the model's result, and a list.")
        t.require(
            layer.calls == uses,
            "run_again",
            "the layer runs more or less often than in one call of the model.",
        )
        count = f"The layer ran {uses} times, and the list has length {len(got[1])}."
        t.require(len(got[1]) == uses, "wrong_count", "the list should have one entry for each call.", count)
        t.same(got, (y, expected))
        cut = "a recorded output is not in the graph, so a loss on it would train nothing."
        t.require(all(output.grad_fn for output in got[1]), "output_detached", cut)
        others = "it removes a hook that was on the layer before."
        t.require(hooks.keys() <= layer._forward_hooks.keys(), "other_hook_removed", others)
        t.require(layer._forward_hooks == hooks, "hook_left", "its hook is still on the layer afterwards.")

        def joined(x, weight):
            y, outputs = layer_outputs(*build(weight, uses), x)
            return torch.stack([y, *outputs])

        def joined_by_hand(x, weight):
            y, outputs = by_hand(x, weight, uses)
            return torch.stack([y, *outputs])

        if uses:
            t.differentiable(joined, like=joined_by_hand)(x=x, weight=weight)

    t.diagnose(
        "output_overwritten",
        "a recorded output has the values from after the in-place ReLU. Is it copied inside the hook, before the next layer runs?",
        when=lambda a: a.expected[1][0].min() < 0 and a.got[1][0].equal(a.expected[1][0].relu()),
    )
    case(t.tensor([1, -2, 3]), t.tensor([2, 2, -1]), uses=1)
    case(t.tensor([1, -2, -3]), t.tensor([2, 2, -1]), uses=2)

    def with_a_failing_model(x):
        model, layer = build(x, uses=1)
        model.append(nn.Unflatten(0, (7, 7)))
        try:
            layer_outputs(model, layer, x)
        except RuntimeError:
            left = "when the model raises an error, the hook stays on the layer."
            t.require(not layer._forward_hooks, "hook_left_after_error", left)
            return True
        return False

    hidden = "when the model raises an error, that error does not reach the caller."
    t.require(t.call(with_a_failing_model, x=t.floats(3)), "error_hidden", hidden)
    ### BEGIN HIDDEN TESTS
    t.hidden("a matrix, and more calls of the layer")
    case(t.strided(2, 4) / 3, t.floats(4) / 2, uses=int(t.integers(3, 6)))
    t.hidden("a layer that the model never calls")
    case(t.floats(3), t.floats(3), uses=0)
    ### END HIDDEN TESTS


# %% [markdown]
# ## Each gradient exactly once
#
# `DistributedDataParallel` (DDP) trains one model in several processes, usually one for each GPU. Each process has a copy of the model and its own part of the batch. During backward, DDP averages the gradients over the processes, so that all copies take the same step. The processes together are a **process group**. Each has an index, its **rank**, and their count is the **world size**.
#
# One process is enough to see DDP's errors. `with_gloo(program)` runs `program(dist)` with the real `torch.distributed` as `dist`. It uses gloo, PyTorch's communication library for CPUs, and connects to no other computer. You do not need to read how it is set up.


# %%
# Set-up: gloo
def with_gloo(program):
    """Runs `program(dist)` in a real process group that has only this process, and prints any error."""
    dist = torch.distributed
    loopback = [name for _, name in socket.if_nameindex() if name in ("lo", "lo0")]
    if not (dist.is_available() and dist.is_gloo_available() and loopback) or dist.is_initialized():
        print("Skipped: this demonstration cannot start a gloo process group here. No exercise needs one.")
        return
    with (
        patch.dict(os.environ, GLOO_SOCKET_IFNAME=loopback[0]),
        patch.object(sys, "excepthook", sys.excepthook),  # init_process_group replaces it
    ):
        dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
        try:
            program(dist)
        except RuntimeError as error:
            print(f"RuntimeError: {error}")
        finally:
            dist.destroy_process_group()


class ThreeLayers(nn.Module):
    """Has the layers `a`, `b` and `c`, and returns `compute(a, b, c, x)`."""

    def __init__(self, compute, width=2):
        super().__init__()
        self.compute = compute
        self.a, self.b, self.c = (nn.Linear(width, width) for _ in range(3))

    def forward(self, x):
        return self.compute(self.a, self.b, self.c, x)


# %%
# Demo: a layer that is never used
def two_steps(compute, dist, **options):
    model = DistributedDataParallel(ThreeLayers(compute), **options)
    for step in (1, 2):
        model(torch.ones(1, 2)).sum().backward()
        print(f"step {step} is done")


def skips_b(a, b, c, x):
    return c(a(x))


with_gloo(partial(two_steps, skips_b))

# %% [markdown]
# The first step seems to work, and the second fails before it has computed anything. The indices 2 and 3 in the message are positions in `model.parameters()`: the weight and the bias of `b`. Here is another program, which uses `b` in two reentrant checkpoints.


# %%
# Demo: a layer that two checkpoints share
def shares_b(a, b, c, x):
    return c(reentrant_checkpoint(b, reentrant_checkpoint(b, a(x))))


with_gloo(partial(two_steps, shares_b))

# %% [markdown]
# Both errors have one explanation. When DDP wraps a model, it puts a hook on each parameter that requires grad. Like a post-accumulate hook, it runs when backward has added to that parameter's `.grad`, and it marks the parameter as **ready**. The averaging, which DDP calls a **reduction**, is finished when all the parameters are ready. So DDP expects each hook to run **exactly once** in a step. We can count the calls without DDP.


# %%
# Demo: how often each layer's weight becomes ready
def times_ready(compute):
    model, calls = ThreeLayers(compute), {"a": [], "b": [], "c": []}
    for name, layer in model.named_children():
        layer.weight.register_post_accumulate_grad_hook(calls[name].append)
    model(torch.ones(1, 2)).sum().backward()
    counts = torch.tensor([len(calls[name]) for name in "abc"])
    return show.Grid(compute.__name__, counts, outlined=counts != 1)


def shares_b_non_reentrant(a, b, c, x):
    return c(non_reentrant_checkpoint(b, non_reentrant_checkpoint(b, a(x))))


show.grids(
    *map(times_ready, [skips_b, shares_b, shares_b_non_reentrant]),
    caption="Calls of the hook for a, b and c. DDP needs a 1 in every place.",
)

# %% [markdown]
# In `skips_b`, DDP is still waiting for `b` when the next step begins. In `shares_b`, each reentrant checkpoint runs its own backward pass, and each pass adds to `b`'s `.grad`. With non-reentrant checkpoints there is only one pass, which adds the two gradients first.
#
# The first error's message suggests `find_unused_parameters=True`. DDP then searches the graph after each forward pass, and marks as ready the parameters that it does not find there.


# %%
# Demo: two ways to remove the error, and b still has no gradient
def without_gradient(freeze_b, dist):
    model = ThreeLayers(skips_b)
    model.b.requires_grad_(not freeze_b)
    wrapped = DistributedDataParallel(model, find_unused_parameters=not freeze_b)
    for _ in range(2):
        wrapped(torch.ones(1, 2)).sum().backward()
    names = [name for name, p in model.named_parameters() if p.requires_grad and p.grad is None]
    print("b is frozen:    " if freeze_b else "with the option:", "trainable, but no gradient:", names)


with_gloo(partial(without_gradient, False))
with_gloo(partial(without_gradient, True))

# %% [markdown]
# The option is right for a model that skips some layers on purpose, such as one that chooses a branch for each batch. Otherwise the error has found a real bug, and the option only hides it. **First list the trainable parameters whose `.grad` is `None`**, as this cell does. Then connect them to the loss, or freeze them before you wrap the model.
#
# The option can also cause the second error. A parameter inside a reentrant checkpoint is not in the graph, so the search marks it as ready. The inner backward pass then marks it again.


# %%
# Demo: the option, with one reentrant checkpoint
def checkpoints_b(a, b, c, x):
    return c(reentrant_checkpoint(b, a(x)))


with_gloo(partial(two_steps, checkpoints_b, find_unused_parameters=True))

# %% [markdown]
# The exercises cannot depend on a network, so they use a stand-in for `torch.distributed`. `run_processes(program, world_size)` runs `program(dist)` for each rank, inside this notebook, and returns the list of their results. Here the stand-in for DDP averages the gradients of two processes.


# %%
# Demo: two processes, with inputs 10 and 20
def one_backward(dist):
    model = data_parallel.DistributedDataParallel(nn.Linear(1, 1), process_group=dist)
    model(torch.tensor([10.0 + 10 * dist.get_rank()])).backward()
    return model.module.weight.grad.item()


print("the weight's gradient in each process:", run_processes(one_backward, world_size=2))

# %% [markdown] exercise="ddp_outcomes" points=2 minutes=9
# ### Predict what DDP does
#
# Each program below is the forward pass of a `ThreeLayers` model. It returns a list, and the loss is the sum of the **first** tensor in that list. What happens in two steps under DDP, with its default options? Predict from the code alone, and replace each `...` with one of:
#
# - `"trains"`: there is no error;
# - `"unfinished"`: "Expected to have finished reduction in the prior iteration";
# - `"twice"`: "Expected to mark a variable ready only once".
#
# Hint 1: For each of `a`, `b` and `c`, how many backward passes add to its `.grad` in one step?
#
# Hint 2: It does not matter whether a layer ran, or what values its gradient has. It matters whether backward reaches it. The inner pass of a reentrant checkpoint is a pass of its own.

# %%
# Set-up: ddp_programs
ddp_programs = {
    "second_output": lambda a, b, c, x: [c(a(x)), b(x)],
    "times_zero": lambda a, b, c, x: [c(a(x)) + 0 * b(x)],
    "detached": lambda a, b, c, x: [c(b(a(x).detach()))],
    "one_reentrant": lambda a, b, c, x: [c(reentrant_checkpoint(lambda h: b(b(h)), a(x)))],
    "reentrant_and_plain": lambda a, b, c, x: [c(b(reentrant_checkpoint(b, a(x))))],
    "non_reentrant_and_plain": lambda a, b, c, x: [c(b(non_reentrant_checkpoint(b, a(x))))],
}


def outcome_under_ddp(compute, width, dist):
    model = data_parallel.DistributedDataParallel(ThreeLayers(compute, width), process_group=dist)
    try:
        for _ in range(2):
            model(torch.ones(1, width))[0].sum().backward()
    except RuntimeError as error:
        return "twice" if "only once" in str(error) else "unfinished"
    return "trains"


# %%
# Answer: ddp_outcomes
ddp_outcomes = {
    "second_output": ...,
    "times_zero": ...,
    "detached": ...,
    "one_reentrant": ...,
    "reentrant_and_plain": ...,
    "non_reentrant_and_plain": ...,
}
### BEGIN SOLUTION (replaces the code above)
# Why: backward never reaches b in second_output, or a in detached. A gradient of zero is still a gradient.
#   Two uses within one backward pass are added first. Only in reentrant_and_plain do two passes reach b.
ddp_outcomes = {
    "second_output": "unfinished",
    "times_zero": "trains",
    "detached": "unfinished",
    "one_reentrant": "trains",
    "reentrant_and_plain": "twice",
    "non_reentrant_and_plain": "trains",
}
### END SOLUTION


# %%
# Test: ddp_outcomes
@check.exercise("ddp_outcomes", taught="12_training_loops#Each gradient exactly once")
def test(t):
    def actual(width):
        return {
            name: run_processes(partial(outcome_under_ddp, f, width), 1)[0]
            for name, f in ddp_programs.items()
        }

    t.diagnose(
        "unknown_outcome",
        'each entry must be `"trains"`, `"unfinished"` or `"twice"`.',
        when=lambda a: (
            not {str(x).strip().lower() for x in a.got.values()} <= {"trains", "unfinished", "twice"}
        ),
    )
    ask = {
        "second_output": "`b` runs in the forward pass. Does backward reach it from the loss?",
        "times_zero": "Does backward stop at a gradient of zero, or pass it on?",
        "detached": "Which layers lie before the `detach()`, and which after it?",
        "one_reentrant": "How many backward passes reach `b`? What does one pass do with two uses?",
        "reentrant_and_plain": "Which pass reaches the `b` outside the checkpoint, and which the one inside?",
        "non_reentrant_and_plain": "Does a non-reentrant checkpoint start a backward pass of its own?",
    }
    t.prediction(ddp_outcomes, actual(2), ask=ask)
    ### BEGIN HIDDEN TESTS
    t.hidden("the same programs with wider layers")
    t.prediction(ddp_outcomes, actual(int(t.integers(3, 9))), ask=ask)
    ### END HIDDEN TESTS


# %% [markdown]
# ## A gather that cuts the graph
#
# A **contrastive loss** compares each sample with all the other samples of the batch. A network, the *encoder*, turns each sample into a vector of *features*. So each process needs the features that the other processes computed. It gets them with a **collective operation**: a call that every process must make, in the same order.
#
# | Call | Effect in every process |
# |:--|:--|
# | `dist.all_gather(parts, x)` | fills `parts[r]` with the `x` of process `r` |
# | `dist.all_reduce(x)` | overwrites `x` with the sum of every process's `x`. Give it a contiguous tensor |
#
# Both write into tensors that you give them. Look at what autograd knows about those writes.


# %%
# Demo: autograd does not record a collective operation
def collectives(dist):
    features = torch.ones(2, requires_grad=True).exp()
    parts = [torch.empty_like(features) for _ in range(dist.get_world_size())]
    dist.all_gather(parts, features)
    print("sent:    ", features)
    print("received:", parts[0])
    total = torch.ones(2)
    dist.all_reduce(total)
    print("version after all_reduce:", total._version)


with_gloo(collectives)

# %% [markdown]
# The gathered tensor has the values, but no graph. And `all_reduce` writes in place without even changing the version counter, like a write through `.data`.
#
# A popular repair puts the process's own tensor, with its graph, back into the list. The next cell tests that with two processes under DDP. Each computes the loss for its own two samples. The true gradient is that of one process with all four.

# %%
# Demo: the gradient of an encoder, in three ways
samples = torch.tensor([[1.0, 0], [0, 1], [1, 1], [-1, 2]])


def new_encoder():
    torch.manual_seed(0)
    return nn.Linear(2, 2, bias=False)


def contrast(own, everyone):
    return (own @ everyone.T).logsumexp(1).mean()


def encoder_gradient(put_back, dist):
    encoder = data_parallel.DistributedDataParallel(new_encoder(), process_group=dist)
    own = encoder(samples.chunk(2)[dist.get_rank()])
    parts = [torch.empty_like(own) for _ in range(2)]
    dist.all_gather(parts, own)
    if put_back:
        parts[dist.get_rank()] = own
    contrast(own, torch.cat(parts)).backward()
    return encoder.module.weight.grad


encoder = new_encoder()
contrast(encoder(samples), encoder(samples)).backward()
show.tensors(
    {
        "true gradient": encoder.weight.grad,
        "all_gather": run_processes(partial(encoder_gradient, False), 2)[0],
        "own part put back": run_processes(partial(encoder_gradient, True), 2)[0],
    }
)

# %% [markdown]
# Both are wrong, and neither raises an error. The features of process 0 also affect the loss of process 1, and that part of their gradient is computed in process 1. Nothing sends it back. An operation that autograd cannot see needs a custom Function.

# %% [markdown] exercise="gather_rows" points=4 minutes=21
# ### Write the backward of all_gather
#
# `GatherRows.apply(x, dist)` joins the `x` of all processes along dimension 0, in the order of their ranks. `x` has the same shape in every process. Each process then computes its own loss from the result, and all of them run backward.
#
# Write `backward`. In each process, `x` must get the gradient of the **sum of all the processes' losses**. (DDP divides by the world size later.) Do not change `grad_y`, which may not be contiguous.
#
# `dist` has `get_rank()`, `get_world_size()` and the two calls in the table above. It also has `reduce_scatter`, if you know that one. Their arguments are those of `torch.distributed`. In the test's messages, entry `r` of `xs`, `grads_y` and `result` belongs to process `r`.
#
# Hint 1: How many copies of this process's `x` exist after the forward pass, and in which rows of each result? What does lesson 02 say about a value that is read several times?
#
# Hint 2: Every process holds a part of the gradient that you need, so backward must communicate too. A collective operation combines the entries that are at the same position in every process. Your rows are at the same position in every `grad_y`.


# %%
# Answer: gather_rows
class GatherRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, dist):
        ctx.dist = dist
        parts = [x.new_empty(x.shape) for _ in range(dist.get_world_size())]
        dist.all_gather(parts, x.contiguous())
        return torch.cat(parts)

    @staticmethod
    def backward(ctx, grad_y):
        ### BEGIN SOLUTION
        # Why: x was copied to every process, so the gradients of the copies are added. cat put it in one
        #   block of rows, so its gradient is that block. all_reduce writes in place, and so gets a copy.
        dist = ctx.dist
        total = grad_y.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total)
        return total.chunk(dist.get_world_size())[dist.get_rank()], None
        ### END SOLUTION


# %%
# Test: gather_rows
@check.exercise("gather_rows", taught="12_training_loops#A gather that cuts the graph")
def test(t):
    def in_one_process(xs, grads_y, dist):
        """Process `r` has the input `xs[r]` and the upstream gradient `grads_y[r]`."""
        x, grad_y = xs[dist.get_rank()].clone().requires_grad_(), grads_y[dist.get_rank()]
        given = grad_y.clone() if grad_y.is_contiguous() else torch.stack([grad_y, grad_y], -1)[..., 0]
        y = GatherRows.apply(x, dist)
        y.backward(given)
        t.require(x.grad is not None, "gradient_is_none", "`backward` returns `None` for `x`.")
        return SimpleNamespace(y=y, grad_x=x.grad, grad_y=given)

    def gradients(xs, grads_y):
        return torch.stack(
            [run.grad_x for run in run_processes(partial(in_one_process, xs, grads_y), len(xs))]
        )

    def case(xs, grads_y, expect):
        t.function(gradients)(xs=xs, grads_y=grads_y, expect=expect)
        runs = t.call(lambda: run_processes(partial(in_one_process, xs, grads_y), len(xs)))
        for run, grad_y in zip(runs, grads_y):
            t.same(run.y, xs.flatten(0, 1), "the result of forward")
            changed = (
                "`backward` changes `grad_y` in place, but autograd may pass that tensor to another node too. "
                "`all_reduce` writes to its argument, and `contiguous()` does not always make a copy."
            )
            t.require(run.grad_y.equal(grad_y), "upstream_modified", changed)

    for result, kind, message in [
        ([[1, 2], [30, 40]], "not_summed", "each process uses only its own `grad_y`, and not those of the others."),
        ([[2, 4], [60, 80]], "not_summed", "it multiplies its own `grad_y` by the world size, but the processes have different ones."),
        ([[31, 42], [31, 42]], "sliced_first", "each process takes its own rows first, so the sum adds gradients of different inputs."),
        ([[5.5, 11], [16.5, 22]], "averaged", "it averages over the processes. The exercise asks for the sum."),
        ([[11, 22], [11, 22]], "rank_ignored", "every process returns the rows of process 0."),
        ([[11, 33], [22, 44]], "wrong_rows", "it takes every second row. The rows of one process are next to each other."),
        ([[4, 6], [40, 60]], "blocks_summed", "it adds the blocks of its own `grad_y`, which belong to different inputs."),
    ]:  # fmt: skip
        t.diagnose(kind, message, like=lambda *inputs, result=result: t.tensor(result))
    for words, kind, message in [
        ("incorrect number of gradients", "wrong_slots", "`backward` must return one value for `x` and one for `dist`."),
        ("invalid gradient at index 0", "wrong_shape", "the gradient that it returns does not have the shape of `x`."),
        ("must be contiguous", "not_contiguous", "it gives `all_reduce` a tensor that is not contiguous."),
        ("'NoneType' object", "result_of_collective", "it uses a value that is `None`. A collective operation returns nothing: it writes into its argument."),
        ("process group has not been init", "real_dist", "it calls the real `torch.distributed`. Use `ctx.dist`."),
    ]:  # fmt: skip
        t.diagnose(kind, message, when=lambda attempt, words=words: words in str(attempt.error))
    t.diagnose(
        "calls_differ",
        "the processes do not all make the same collective calls. Real processes would hang or crash.",
        when=lambda attempt: isinstance(attempt.error, ProcessMismatch),
    )
    xs, grads_y = t.tensor([[5, 6], [7, 8]]), t.tensor([[1, 2, 3, 4], [10, 20, 30, 40]])
    case(xs, grads_y, expect=[[11, 22], [33, 44]])
    case(xs, grads_y.T.contiguous().T, expect=[[11, 22], [33, 44]])

    ### BEGIN HIDDEN TESTS
    def by_autograd(xs, grads_y):
        expect = torch.func.grad(lambda xs: (grads_y * torch.cat(list(xs))).sum())(xs)
        case(xs, grads_y, expect)

    t.hidden("three processes, with matrices")
    by_autograd(t.floats(3, 2, 4), t.floats(3, 6, 4))
    t.hidden("one row in each process, and an upstream gradient that is not contiguous")
    by_autograd(t.floats(4, 1, 2), t.strided(4, 4, 2))
    t.hidden("a single process")
    by_autograd(t.strided(1, 3, 2), t.floats(1, 3, 2))
    ### END HIDDEN TESTS


# %% [markdown] exercise="review_the_fine_tune" points=3 minutes=8
# ### Review a colleague's fine-tuning script
#
# A colleague writes: "I fine-tune with LoRA. The embedding and all the original weights are frozen, so only the adapters and a new head train. Each block is in `checkpoint(..., use_reentrant=True)`. On one GPU it ran well. Under DDP, the second step failed with *Expected to have finished reduction in the prior iteration*. I set `find_unused_parameters=True`, as the message says. Now it runs, and the loss falls."
#
# Reply in four or five sentences. What was DDP reporting, and what is the cause? Why are the run on one GPU and the falling loss not evidence that all is well? What is the repair, and how would you check it?
#
# Double-click the cell below and replace its placeholder.
#
# Hint 1: Does the input of the first block require grad? Does the input of the second?
#
# Hint 2: The option changes what DDP waits for. It does not change which parameters backward reaches. Which parameters can make the loss fall?
#
# === BEGIN MARK SCHEME ===
#
# **Rubric**, 1 point each:
#
# - The adapters get no gradient, and DDP was waiting for them. The cause: a reentrant checkpoint is a Function, and none of its arguments requires grad, so it has no node.
# - The same bug was there on one GPU, and the option only stops DDP from waiting. The loss falls because the head trains.
# - Use `use_reentrant=False` (or make the embedding's output require grad), and remove the option. Check that every trainable parameter has a gradient after backward, or that the adapters change after a step.
#
# === END MARK SCHEME ===

# %% [markdown]
# <!-- Answer: review_the_fine_tune -->
# ### BEGIN SOLUTION
# DDP was waiting for the gradients of your adapters, which never arrive. A reentrant checkpoint is a Function, and the output of the frozen embedding does not require grad, so the first block has no node, and then neither does any later block. The same happened on one GPU, where nothing waits for gradients, and `find_unused_parameters=True` only tells DDP to stop waiting. The loss falls because the head trains, while the adapters keep their initial values. Pass `use_reentrant=False`, remove the option, and check that every parameter that requires grad has a `.grad` after backward and has changed after a few steps.
# ### END SOLUTION

# %% [markdown]
# ## The rule
#
# 1. Checkpointed code runs twice, and must do the same both times. Use `use_reentrant=False`, keep state and side effects outside the checkpoint, and compare one step with and without it.
# 2. Know what `.grad` holds at each line: accumulate, unscale, clip, step, update. Make the optimizer last, and keep only detached copies from one step to the next.
# 3. A falling loss proves little. After a few steps, check that every trainable parameter has a gradient and has changed. Do that before you set an option that removes an error.
#
# The features were new, but many of the causes were the four main topics of this course:
#
# | Topic | Where it came back |
# |:--|:--|
# | Gradients through indexing | The backward of `all_gather` is a sum over the copies, and then a slice. A row of an output is a view, and keeps all of its memory |
# | One gradient for each argument of a Function | A reentrant checkpoint is a Function. It sees only its arguments, and `backward` must return a value for `f` too |
# | A gradient has its input's shape | It has its input's dtype too, which matters under autocast. A process gets back only its own rows of the gathered gradient |
# | In-place writes and the version counter | A later layer can overwrite what a hook recorded. The version check can miss a write inside a checkpoint, and the write of `all_reduce` |
#
# In PyTorch's documentation: [`torch.utils.checkpoint`](https://docs.pytorch.org/docs/stable/checkpoint.html), [Automatic mixed precision examples](https://docs.pytorch.org/docs/stable/notes/amp_examples.html), [`torch.optim`](https://docs.pytorch.org/docs/stable/optim.html), [Module hooks](https://docs.pytorch.org/docs/stable/notes/modules.html#module-hooks), [The design of DDP](https://docs.pytorch.org/docs/stable/notes/ddp.html), [Collective functions](https://docs.pytorch.org/docs/stable/distributed.html#collective-functions).
#
# ## Where you stand
#
# Save the notebook, then run the cell below. It also works as the first cell that you run after a restart.
