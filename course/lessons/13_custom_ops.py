# %% [markdown]
# # 13 · Custom operators and torch.compile
#
# To call NumPy, C++ or a GPU kernel from a model, PyTorch now recommends a *custom operator* in place of a Function. And many models are now run through `torch.compile`. Both tools bring new error messages, and new ways to be wrong with no error. This lesson shows that they follow rules that you already know.
#
# **After this lesson you will be able to:**
#
# - wrap NumPy code with `torch.library.custom_op`, and give it a backward and a fake implementation;
# - declare the writes of an operator, and say what goes wrong when one is not declared;
# - test an operator with `opcheck` and `gradcheck`, and say what each of them misses;
# - read the forward and backward graphs that compilation makes: what is saved, what is recomputed, and what becomes of an in-place write;
# - say why two backward passes through one compiled graph fail, and repair that.
#
# **You need:** lessons 04 and 08, and the lessons that they need. This one uses the backward of indexing and `flip` (02), `setup_context` (03), the backward of a pad (04), the version counter (05) and double backward (08). You need no GPU and no C++ compiler.

# %%
# Set-up: imports
import re

import numpy as np
import torch
import torch.nn.functional as F
from IPython.display import display
from torch import Tensor
from torch.autograd import Function, gradcheck
from torch.library import custom_op, opcheck

from gradschool import check, show
from gradschool.check import compiling, operators

check.begin()

# %% [markdown]
# ## Right until it is compiled
#
# A camera delivers each row of pixels in reverse order. A NumPy routine flips the rows back, in place. Its author has wrapped it as an operator, `mirror_`, by copying the first line from an example. The next sections explain each part of this code.


# %%
# Demo: a model that calls NumPy
@custom_op("demo::mirror_", mutates_args=())
def mirror_(x: Tensor) -> None:
    rows = x.detach().numpy()
    rows[:] = np.flip(rows, -1).copy()


mirror_.register_fake(lambda x: None)


def predict(weight, rows):
    pixels = rows.clone()
    mirror_(pixels)
    return (pixels * weight).sum(-1)


predict(torch.tensor([1.0, 0.0, 0.0]), torch.tensor([[7.0, 8.0, 9.0]]))

# %% [markdown]
# That is right: after the flip, the first pixel is 9.
#
# PyTorch normally runs each operation when Python reaches it. This is called **eager mode**. `torch.compile` records a function's operations as a graph, and gives the graph to a **backend**, which tries to run it faster. The default backend generates C++ or GPU code. We use `"aot_eager"`, which prepares the graphs in the same way but generates no code.
#
# We now train the model twice, once in eager mode and once compiled. As in many programs, validation runs in eager mode both times.


# %%
# Demo: the same model, trained in eager mode and compiled
def train(model):
    torch.manual_seed(0)
    rows, weight = torch.randn(200, 4), torch.zeros(4, requires_grad=True)
    target = rows.flip(-1) @ torch.tensor([1.0, 2.0, 3.0, 4.0])
    optimizer, training, validation = torch.optim.SGD([weight], lr=0.1), [], []
    for _ in range(25):
        optimizer.zero_grad()
        loss = F.mse_loss(model(weight, rows[:100]), target[:100])
        training.append(loss.item())
        validation.append(F.mse_loss(predict(weight, rows[100:]), target[100:]).item())
        loss.backward()
        optimizer.step()
    return weight, training, validation


eager_weight, _, eager_validation = train(predict)
weight, training, validation = train(torch.compile(predict, backend="aot_eager"))
curves = {
    "eager, validation": eager_validation,
    "compiled, validation": validation,
    "compiled, training": training,
}
alt = "Two losses fall to 0. The validation loss of the compiled run stays high."
display(show.lines(range(1, 26), curves, xlabel="step", ylabel="loss", alt=alt))
show.tensors({"weight, eager": eager_weight.round(decimals=1), "weight, compiled": weight.round(decimals=1)})

# %% [markdown]
# The compiled run raises no error, and its training loss falls to 0. The curves look like overfitting. But the model has learned its weights in reverse order, as if the rows had never been flipped.
#
# The compiler never looked inside `mirror_`. It believed what the author *declared* about the operator, and one declaration is false. We will go through these declarations one at a time.
#
# ## An operator and its kernel
#
# Why not use a Function, as in lesson 03? The compiler tries to record the code inside a Function. It can translate some NumPy functions, but not the others, nor code in C or C++. At such code it ends the graph, runs the code in eager mode, and starts a new graph. This is a **graph break**. It is silent, so we pass `fullgraph=True`, which turns it into an error.


# %%
# Demo: the compiler looks inside a Function
class Unwrap(Function):
    @staticmethod
    def forward(ctx, angles):
        return torch.from_numpy(np.unwrap(angles.detach().numpy()))

    @staticmethod
    def backward(ctx, grad_y):
        return grad_y


with show.compiler_error():
    torch.compile(lambda x: Unwrap.apply(x), backend="aot_eager", fullgraph=True)(torch.ones(3))

# %% [markdown]
# An **operator**, such as `torch.sin`, is one step in the graph, and the compiler does not look inside it. `custom_op` makes a new operator from three things:
#
# - a name, in the form `"namespace::name"`;
# - a function that does the work, called the **kernel**. It needs a type annotation on every argument and on its result;
# - `mutates_args`, the names of the arguments that the kernel writes to.
#
# From these, PyTorch builds the operator's **schema**: its signature, with the writes marked. Our example repeats each entry of a vector. `numpy(force=True)` detaches a tensor, and copies it to the CPU if it is on a GPU.


# %%
# Set-up: repeat_kernel
def repeat_kernel(x: Tensor, times: int) -> Tensor:
    result = np.repeat(x.numpy(force=True), times)
    return torch.from_numpy(result).to(x.device)


# %%
# Demo: a first operator
repeat = custom_op("demo::repeat", repeat_kernel, mutates_args=())
print("schema:", torch.library.infer_schema(repeat_kernel, op_name="repeat", mutates_args=()))
print(repeat(torch.tensor([1.0, 2.0, 3.0]), 2))

# %% [markdown]
# In a schema, `SymInt` stands for `int`. You can call `custom_op` with the kernel, as here, or use it as a decorator, as for `mirror_`. A second definition with the same name replaces the first, so it is safe to run a cell again.
#
# This schema also says that the result is a *new* tensor, which shares no memory with an input. PyTorch checks that where it can. It cannot check memory that was shared through NumPy.


# %%
# Demo: a result must not share memory with an input
@custom_op("demo::flatten", mutates_args=())
def flatten(x: Tensor, use_numpy: bool) -> Tensor:
    return torch.from_numpy(x.numpy().reshape(-1)) if use_numpy else x.reshape(-1)


x = torch.ones(2, 2)
with show.error():
    flatten(x, False)

flatten(x, True).zero_()
print(f"\nThrough NumPy there is no error. x is now {x.tolist()}, at version {x._version}.")

# %% [markdown] exercise="flip_pad_operator" points=2 minutes=16
# ### Wrap a NumPy flip-and-pad
#
# `numpy_flip_pad`, in the next cell, reverses the last dimension of an array. It then adds `before` zeros at the start of that dimension, and `after` zeros at the end. Either number may be 0. (Its decorator only lets the test see when it is called.)
#
# Use `custom_op` to make `flip_pad` an operator whose kernel calls this routine. Give it a name that no other operator has, such as `"course::flip_pad"`. It must accept an `x` on any device, and must not change it. It returns a new tensor, with the dtype and the device of `x`. It needs no backward yet.
#
# Hint 1: Lesson 02 showed that `torch.flip` makes a copy. Does `np.flip`? What does the routine return when there is no padding?
#
# Hint 2: NumPy flips by making a view with a negative stride, and a tensor cannot have one. Give torch an array that has its own memory.


# %%
# Set-up: numpy_flip_pad
@operators.watched
def numpy_flip_pad(array, before, after):
    flipped = np.flip(array, -1)
    if before == after == 0:
        return flipped
    return np.pad(flipped, [(0, 0)] * (array.ndim - 1) + [(before, after)])


# %%
# Answer: flip_pad_operator
def flip_pad(x, before, after):
    raise NotImplementedError()


### BEGIN SOLUTION (replaces the code above)
# Why: with no padding, the routine returns a view of x with a negative stride. The copy has ordinary
#   strides, and memory of its own.
@custom_op("course::flip_pad", mutates_args=())
def flip_pad(x: Tensor, before: int, after: int) -> Tensor:
    result = numpy_flip_pad(x.numpy(force=True), before, after)
    return torch.from_numpy(result.copy()).to(x.device)


### END SOLUTION


# %%
# Test: flip_pad_operator
@check.exercise("flip_pad_operator", taught="13_custom_ops#An operator and its kernel", locate=False)
def test(t):
    def expected(x, before, after):
        return F.pad(x.flip(-1), (before, after))

    def is_negative(attempt):
        return "stride in the given numpy array is negative" in str(attempt.error)

    view = "torch is given a NumPy view with a negative stride, which a tensor cannot have. A copy helps only if it is made after the flip."
    short = " NumPy counts an array with one entry in each row as contiguous, even with such a stride."
    t.diagnose("negative_stride", view + short, when=lambda a: is_negative(a) and a.inputs["x"].numel() == 1)
    t.diagnose("negative_stride", view, when=is_negative)
    shared = "the kernel returns `x` or a view of it. The result must be a new tensor."
    t.diagnose(
        "result_shares_memory", shared, when=lambda a: "output of this custom operator" in str(a.error)
    )
    an_array = "the kernel returns a NumPy array. It must return a tensor."
    t.diagnose("array_returned", an_array, when=lambda a: "Unable to cast" in str(a.error))
    swapped = "`before` and `after` are swapped."
    t.diagnose("ends_swapped", swapped, like=lambda x, before, after: expected(x, after, before))

    if not isinstance(flip_pad, torch.library.CustomOpDef):
        t.call(flip_pad, x=t.floats(3), before=1, after=2)
    operators.require_operator(flip_pad)
    case = t.function(flip_pad, like=expected)
    with operators.calls_of(numpy_flip_pad) as calls:
        case(x=t.floats(2, 3), before=1, after=2)
    t.require(calls, "routine_not_used", "the kernel does not call `numpy_flip_pad`.")
    case(x=t.floats(2, 3), before=0, after=0)
    case(x=t.floats(1), before=0, after=0)
    case(x=t.floats(3).float(), before=2, after=0)

    def changes_input(x):
        version = x._version
        flip_pad(x, 1, 1)
        return x._version != version

    def shares_memory(x):
        return np.shares_memory(flip_pad(x, 0, 0).numpy(), x.numpy())

    declared = "it tells autograd that `x` was written to, but the kernel has no need to write to `x`."
    t.require(not t.call(changes_input, x=t.floats(3)), "write_declared", declared)
    t.require(not t.call(shares_memory, x=t.floats(1)), "result_shares_memory", shared)
    operators.require_any_device(t, flip_pad, x=t.floats(2, 3), before=1, after=2)
    ### BEGIN HIDDEN TESTS
    t.hidden("three dimensions, not contiguous")
    case(x=t.strided(2, 3, 4), before=0, after=3)
    case(x=t.strided(2, 3, 4), before=0, after=0)
    operators.require_any_device(t, flip_pad, x=t.floats(3), before=0, after=0)
    t.hidden("integers")
    case(x=t.integers(1, 9, 2, 3), before=1, after=1)
    t.hidden("a tensor that requires grad")
    x = t.floats(4)
    t.same(t.call(flip_pad, x=x.clone().requires_grad_(), before=2, after=1).detach(), expected(x, 2, 1))
    ### END HIDDEN TESTS


# %% [markdown]
# ## Registering a backward
#
# Autograd does not look inside an operator either. The forward pass works, and the error comes later.

# %%
# Demo: an operator with no backward
repeat = custom_op("demo::repeat", repeat_kernel, mutates_args=())
x = torch.tensor([1.0, 2.0, 3.0], requires_grad=True)
y = repeat(x, 2)
with show.error():
    y.sum().backward()

# %% [markdown]
# **`register_autograd`** takes the two other parts of a Function: a `backward` and a `setup_context`. You wrote both in lesson 03. PyTorch passes `ctx`, `inputs` and `output` to `setup_context` by name, so use exactly those names.
#
# `repeat` reads each entry several times, so its backward adds the gradients of the copies, as for repeated indices in lesson 02.


# %%
# Set-up: repeat_backward
def repeat_setup(ctx, inputs, output):
    _, ctx.times = inputs


def repeat_backward(ctx, grad_y):
    return grad_y.reshape(-1, ctx.times).sum(1), None


# %%
# Demo: an operator with a backward
repeat.register_autograd(repeat_backward, setup_context=repeat_setup)
x, grad_y = torch.tensor([1.0, 2.0, 3.0], requires_grad=True), torch.arange(1.0, 7.0)
y = repeat(x, 2)
display(show.graph(y, x=x, y=y))
y.backward(grad_y)
show.tensors({"y": y, "grad_y": grad_y, "x.grad": x.grad})

# %% [markdown]
# The node's name shows what happened: PyTorch has *generated a Function* from these parts. So all the rules of lesson 03 apply. For example, leave out the `None` for `times`:

# %%
# Demo: one gradient for each argument, again
forgetful = custom_op("demo::forgetful", repeat_kernel, mutates_args=())
forgetful.register_autograd(lambda ctx, grad_y: grad_y.reshape(-1, 2).sum(1))
with show.error():
    forgetful(torch.ones(3, requires_grad=True), 2).sum().backward()

# %% [markdown]
# The operator has two arguments, and `backward` returned one value. From version 2.14, torch's message gives those numbers. Earlier versions say "expected 3, got 2", because they also count one argument that torch adds itself.

# %% [markdown] exercise="flip_fill_formula" points=3 minutes=18
# ### The backward of a flip and a learned pad
#
# `flip_fill(x, before, after, fill)` flips and pads like `flip_pad`. But it pads with the value of `fill`, a tensor of shape `()` that the model learns. Complete its `setup_context` and its `backward`, with torch operations and by the rules of lesson 03. Both `x` and `fill` need gradients. `before` and `after` may be 0.
#
# Keep the line that calls `custom_op`. It defines the operator again on each run, so nothing remains of your earlier attempts.
#
# Hint 1: The kernel flips first and pads second. In which order must the backward undo those steps? Which entries of the output are copies of `fill`?
#
# Hint 2: Divide `grad_y` into the middle and the border. The middle belongs to `x`, and the whole border to one number. Remember from lesson 04 what a slice that ends at `-0` contains.


# %%
# Set-up: flip_fill_kernel
def flip_fill_kernel(x: Tensor, before: int, after: int, fill: Tensor) -> Tensor:
    widths = [(0, 0)] * (x.ndim - 1) + [(before, after)]
    result = np.pad(np.flip(x.numpy(force=True), -1), widths, constant_values=fill.item())
    return torch.from_numpy(result).to(x.device)


# %%
# Answer: flip_fill_formula
flip_fill = custom_op("course::flip_fill", flip_fill_kernel, mutates_args=())


def flip_fill_setup(ctx, inputs, output):
    raise NotImplementedError()


def flip_fill_backward(ctx, grad_y):
    raise NotImplementedError()


flip_fill.register_autograd(flip_fill_backward, setup_context=flip_fill_setup)
### BEGIN SOLUTION (replaces the code above)
# Why: the backward undoes the last step first, so it crops and then flips. Every entry of the border is a
#   copy of fill, so their gradients are added. The two widths are not tensors, and get None.
flip_fill = custom_op("course::flip_fill", flip_fill_kernel, mutates_args=())


def flip_fill_setup(ctx, inputs, output):
    x, before, _, _ = inputs
    ctx.start, ctx.stop = before, before + x.shape[-1]


def flip_fill_backward(ctx, grad_y):
    middle = grad_y[..., ctx.start : ctx.stop]
    grad_fill = grad_y[..., : ctx.start].sum() + grad_y[..., ctx.stop :].sum()
    return middle.flip(-1), None, None, grad_fill


flip_fill.register_autograd(flip_fill_backward, setup_context=flip_fill_setup)
### END SOLUTION


# %%
# Test: flip_fill_formula
@check.exercise("flip_fill_formula", taught="13_custom_ops#Registering a backward", locate=False)
def test(t):
    def expected(x, before, after, fill):
        return torch.cat(
            [fill.expand(*x.shape[:-1], before), x.flip(-1), fill.expand(*x.shape[:-1], after)], -1
        )

    def gradient_is(position, wrong):
        """Whether that gradient is wrong, and is what `wrong(grad_y, length, before, after)` gives."""

        def fits(attempt):
            grad_y, x, before, after, fill = attempt.inputs.values()
            # A second upstream gradient, since one number can fit by chance.
            x, fill, grad_y = (
                x.detach().requires_grad_(),
                fill.detach().requires_grad_(),
                torch.rand_like(grad_y),
            )
            got = torch.autograd.grad(flip_fill(x, before, after, fill), (x, fill), grad_y)[position]
            is_right = attempt.got[position].allclose(attempt.expected[position])
            return not is_right and got.allclose(wrong(grad_y, x.shape[-1], before, after))

        return fits

    not_flipped = "the gradient of `x` is cropped, but not flipped back."
    other_end = (
        "the gradient of `x` is cropped as if `before` and `after` were swapped. Is it flipped too early?"
    )
    t.diagnose("not_flipped", not_flipped, when=gradient_is(0, lambda g, n, b, a: g.narrow(-1, b, n)))
    t.diagnose("ends_swapped", other_end, when=gradient_is(0, lambda g, n, b, a: g.narrow(-1, a, n).flip(-1)))
    for message, wrong in [
        ("the gradient of `fill` includes the entries that came from `x`.", lambda g, n, b, a: g.sum()),
        ("the gradient of `fill` lacks the border at the end.", lambda g, n, b, a: g[..., :b].sum()),
        ("the gradient of `fill` lacks the border at the start.", lambda g, n, b, a: g[..., b + n :].sum()),
    ]:
        t.diagnose("wrong_border", message, when=gradient_is(1, wrong))
    t.diagnose(
        "wrong_border",
        "with `after=0`, the gradient of `fill` includes every entry, as a slice from `-0` does.",
        when=gradient_is(1, lambda g, n, b, a: g[..., :b].sum() + g[..., -a:].sum()),
    )

    def chosen_by_value(attempt):
        grad_y, x, before, after, fill = attempt.inputs.values()
        by_value = grad_y[expected(x, before, after, fill) == fill].sum()
        return (x == fill).any() and attempt.got[1].allclose(by_value)

    by_value = "the gradient of `fill` includes an entry that came from `x`, and only equals `fill`."
    t.diagnose("border_by_value", by_value, when=chosen_by_value)
    names = "the parameters of `setup_context` must be named `ctx`, `inputs` and `output`."
    t.diagnose("setup_names", names, when=lambda a: re.search("argument '(ctx|inputs|output)'", str(a.error)))

    operators.require_operator(flip_fill)
    case = operators.formula(t, flip_fill, like=expected)
    case(x=t.floats(4), before=1, after=2, fill=t.floats())
    case(x=t.floats(2, 3), before=2, after=1, fill=t.floats())
    case(x=t.floats(2, 3), before=2, after=0, fill=t.floats())
    ### BEGIN HIDDEN TESTS
    t.hidden("three dimensions, not contiguous")
    case(x=t.strided(2, 3, 2), before=0, after=3, fill=t.floats())
    t.hidden("an entry of `x` that equals `fill`")
    x = t.floats(3)
    case(x=x, before=1, after=1, fill=x[1].clone())
    t.hidden("no padding")
    case(x=t.floats(3, 2), before=0, after=0, fill=t.floats())
    ### END HIDDEN TESTS


# %% [markdown]
# ## The fake implementation
#
# `repeat` now works in eager mode. It cannot be compiled yet.

# %%
# Demo: the compiler needs one more thing
repeat = custom_op("demo::repeat", repeat_kernel, mutates_args=())
repeat.register_autograd(repeat_backward, setup_context=repeat_setup)


def mean_of_copies(x):
    y = repeat(x, 2)
    return y.sum() / y.shape[0]


x = torch.tensor([1.0, 2.0, 3.0])
with show.compiler_error():
    torch.compile(mean_of_copies, backend="aot_eager", fullgraph=True)(x)

# %% [markdown]
# To record a graph, the compiler runs your function on **fake tensors**. This is called **tracing**. A fake tensor has a shape, a dtype, a device and strides, but no values. The kernel cannot run on it.
#
# So an operator needs a **fake implementation**, or *fake* for short. It takes the same arguments as the kernel. It returns an empty tensor with the shape, dtype, device and strides that the kernel's result would have. Give it to the operator's method `register_fake`, which also works as a decorator. Write `repeat.register_fake`, although the message above names the kernel.
#
# Below are a wrong fake and a right one. `torch.compiler.reset()` discards all compiled code, so that the function is traced again.


# %%
# Set-up: repeat_fake
def repeat_fake(x, times):
    return x.new_empty(x.shape[0] * times)


# %%
# Demo: the compiler believes the fake
x = torch.tensor([1.0, 2.0, 3.0])
print("eager mode:              ", mean_of_copies(x))
for label, fake in {"wrong": lambda x, times: torch.empty_like(x), "right": repeat_fake}.items():
    repeat.register_fake(fake)
    torch.compiler.reset()
    print(f"compiled, with {label} fake:", torch.compile(mean_of_copies, backend="aot_eager")(x))

# %% [markdown]
# With the wrong fake, `y.shape[0]` was 3 during tracing, and the compiler wrote that number into the graph. The kernel then returned 6 entries, and this backend does not compare the two. Eager mode never runs the fake, so a model that is right there can still have this bug.

# %% [markdown] exercise="to_blocks_fake" points=2 minutes=16
# ### Describe a result without computing it
#
# `to_blocks(x, size)` pads the last dimension of `x` to a multiple of `size`, and cuts it into blocks. It returns the blocks as output 0. Output 1 is a mask that marks the real entries. Read its kernel in the next cell, and write its fake.
#
# Both results must have the right shape, dtype, device and strides, for any `x` with one dimension or more.
#
# Hint 1: How many blocks of 4 do 9 entries need? How many do 8 need? Does the mask depend on the other dimensions of `x`?
#
# Hint 2: The number of blocks is a division that rounds up. `new_empty` takes the dtype and the device from a tensor, and you can override the dtype.


# %%
# Set-up: to_blocks_kernel
def to_blocks_kernel(x: Tensor, size: int) -> tuple[Tensor, Tensor]:
    *others, length = x.shape
    real = np.ones(length, dtype=bool)
    while len(real) % size:
        real = np.append(real, False)
    padded = np.zeros((*others, len(real)), dtype=x.numpy(force=True).dtype)
    padded[..., real] = x.numpy(force=True)
    blocks, mask = padded.reshape(*others, -1, size), real.reshape(-1, size)
    return torch.from_numpy(blocks).to(x.device), torch.from_numpy(mask).to(x.device)


# %%
# Answer: to_blocks_fake
to_blocks = custom_op("course::to_blocks", to_blocks_kernel, mutates_args=())


@to_blocks.register_fake
def to_blocks_fake(x, size):
    ### BEGIN SOLUTION
    # Why: a partly filled block counts as a whole one. The mask has one entry for each padded position,
    #   whatever the other dimensions are. new_empty gives contiguous tensors on the device of x.
    count = (x.shape[-1] + size - 1) // size
    blocks = x.new_empty(*x.shape[:-1], count, size)
    mask = x.new_empty(count, size, dtype=torch.bool)
    return blocks, mask
    ### END SOLUTION


# %%
# Test: to_blocks_fake
@check.exercise("to_blocks_fake", taught="13_custom_ops#The fake implementation", locate=False)
def test(t):
    def reads_values(attempt):
        return "tensor subclasses" in str(attempt.error) or "_local_scalar_dense" in str(attempt.error)

    t.diagnose("fake_reads_values", "the fake reads the values of a tensor that has none.", when=reads_values)
    two = "the fake must return two tensors, as the kernel does: the blocks and the mask."
    t.diagnose("fake_count", two, when=lambda a: re.search("'sequence'|to return 2 values", str(a.error)))
    t.diagnose("no_fake", "no fake is registered.", when=lambda a: "no fake impl" in str(a.error))

    operators.require_operator(to_blocks)
    operators.require_fake(t, to_blocks, x=t.floats(5), size=2)
    operators.require_fake(t, to_blocks, x=t.floats(2, 9).float(), size=4)
    shape = t.call(lambda x, size: list(to_blocks(x.to("meta"), size)[0].shape), x=t.floats(3, 8), size=4)
    more = "the fake has one block too many when the length is a multiple of `size`."
    t.require(shape != [3, 3, 4], "fake_shape", more, "A row of 8 entries needs 2 blocks of 4, and not 3.")
    operators.require_fake(t, to_blocks, x=t.floats(3, 8), size=4)
    ### BEGIN HIDDEN TESTS
    t.hidden("three dimensions, not contiguous")
    operators.require_fake(t, to_blocks, x=t.strided(2, 3, 7), size=3)
    operators.require_fake(t, to_blocks, x=t.floats(6, 3, 2).permute(2, 1, 0), size=3)
    t.hidden("integers, in one block that is not full")
    operators.require_fake(t, to_blocks, x=t.integers(0, 9, 2, 3), size=5)
    t.hidden("blocks of one entry")
    operators.require_fake(t, to_blocks, x=t.floats(2, 3), size=1)
    ### END HIDDEN TESTS


# %% [markdown]
# ## The backward is traced too
#
# The compiler does not look inside the kernel, but it does trace `backward`. It does so *ahead of time*, during the first forward pass. That is the "aot" in `"aot_eager"`. This `backward` prints the type of the gradient that it gets.


# %%
# Demo: when does backward run?
def talking_backward(ctx, grad_y):
    print("   backward gets a", type(grad_y).__name__)
    return repeat_backward(ctx, grad_y)


talking = custom_op("demo::talking", repeat_kernel, mutates_args=())
talking.register_fake(repeat_fake)
talking.register_autograd(talking_backward, setup_context=repeat_setup)

compiled = torch.compile(lambda x: talking(x, 2), backend="aot_eager")
x = torch.ones(3, requires_grad=True)
for step in (1, 2):
    print(f"forward pass {step}")
    y = compiled(x)
    print(f"backward pass {step}")
    y.sum().backward()

# %% [markdown]
# The Python code ran only once, while the function was being compiled. It got a `FunctionalTensor`. That is the compiler's wrapper around a fake tensor, so it has no values. The real backward passes ran the recorded graph. So after you edit a `backward`, call `torch.compiler.reset()`, or the old graph may still be used.
#
# It also follows that `backward` cannot read values. This one is right in eager mode:


# %%
# Demo: NumPy in a backward
def numpy_backward(ctx, grad_y):
    sums = grad_y.numpy(force=True).reshape(-1, ctx.times).sum(1)
    return torch.from_numpy(sums), None


talking.register_autograd(numpy_backward, setup_context=repeat_setup)
x = torch.ones(3, dtype=torch.float64, requires_grad=True)
print("gradcheck:", gradcheck(talking, (x, 2)))
with show.compiler_error():
    torch.compile(lambda x: talking(x, 2), backend="aot_eager")(x)

# %% [markdown]
# Here torch operations could do the same work. But often the library that supplies a fast forward routine also supplies the backward routine, and you want to use both.

# %% [markdown] exercise="take_rows_traced" points=3 minutes=36
# ### Compile a backward that calls NumPy
#
# `take_rows(table, index)` is the lookup `table[index]`. `table` is a matrix, and `index` is a vector of row numbers, which may be negative. Its backward calls `numpy_add_rows`, which stands for a fast routine in a library. The gradient is right in eager mode.
#
# Make two more things work: `torch.compile` with `fullgraph=True`, and double backward in eager mode. The gradient must **still be computed by `numpy_add_rows`**, compiled or not. You may add code to the cell, and a `backward` may call any operator. Any operator that you add needs a right fake, must work on any device, and must keep its tensors with `save_for_backward`.
#
# Hint 1: Which part of an operator does the compiler never trace? And in lesson 08, how did you differentiate a backward that autograd could not record?
#
# Hint 2: The backward routine needs an operator of its own, with all the parts. Adding rows is linear, and a gradient goes back to where its value came from. So you already have the operator for *its* backward.


# %%
# Set-up: take_rows_kernel
def take_rows_kernel(table: Tensor, index: Tensor) -> Tensor:
    rows = np.take(table.numpy(force=True), index.numpy(force=True), axis=0)
    return torch.from_numpy(rows).to(table.device)


def take_rows_fake(table, index):
    return table.new_empty(index.shape[0], table.shape[1])


@operators.watched
def numpy_add_rows(rows, index, count):
    """A matrix of `count` rows of zeros, with each `rows[i]` added to its row `index[i]`."""
    total = np.zeros((count, rows.shape[1]), dtype=rows.dtype)
    np.add.at(total, index, rows)
    return total


# %%
# Answer: take_rows_traced
take_rows = custom_op("course::take_rows", take_rows_kernel, mutates_args=())
take_rows.register_fake(take_rows_fake)


def take_rows_setup(ctx, inputs, output):
    table, index = inputs
    ctx.save_for_backward(index)
    ctx.count = table.shape[0]


def take_rows_backward(ctx, grad_y):
    (index,) = ctx.saved_tensors
    total = numpy_add_rows(grad_y.numpy(force=True), index.numpy(force=True), ctx.count)
    return torch.from_numpy(total).to(grad_y.device), None


take_rows.register_autograd(take_rows_backward, setup_context=take_rows_setup)
### BEGIN SOLUTION (replaces the code above)
# Why: as an operator, the routine is one step that both the compiler and autograd can record. Each of the
#   two operators is the adjoint of the other, so each one is the other's backward.
take_rows = custom_op("course::take_rows", take_rows_kernel, mutates_args=())
take_rows.register_fake(take_rows_fake)


@custom_op("course::add_rows", mutates_args=())
def add_rows(rows: Tensor, index: Tensor, count: int) -> Tensor:
    total = numpy_add_rows(rows.numpy(force=True), index.numpy(force=True), count)
    return torch.from_numpy(total).to(rows.device)


@add_rows.register_fake
def add_rows_fake(rows, index, count):
    return rows.new_empty(count, rows.shape[1])


def add_rows_setup(ctx, inputs, output):
    ctx.save_for_backward(inputs[1])


def add_rows_backward(ctx, grad_total):
    (index,) = ctx.saved_tensors
    return take_rows(grad_total, index), None, None


def take_rows_setup(ctx, inputs, output):
    table, index = inputs
    ctx.save_for_backward(index)
    ctx.count = table.shape[0]


def take_rows_backward(ctx, grad_y):
    (index,) = ctx.saved_tensors
    return add_rows(grad_y, index, ctx.count), None


add_rows.register_autograd(add_rows_backward, setup_context=add_rows_setup)
take_rows.register_autograd(take_rows_backward, setup_context=take_rows_setup)
### END SOLUTION


# %%
# Test: take_rows_traced
@check.exercise("take_rows_traced", taught="13_custom_ops#The backward is traced too", locate=False)
def test(t):
    def lookup(table, index):
        return table[index]

    def gradient_through(f):
        def gradient(table, index, grad_y):
            table = table.detach().requires_grad_()
            return torch.autograd.grad(f(table, index), table, grad_y)[0]

        return gradient

    def compiled_gradient(*arguments):
        with compiling.fresh_compiler():
            compiled = torch.compile(lambda *x: take_rows(*x), backend="aot_eager", fullgraph=True)
            return gradient_through(compiled)(*arguments)

    t.diagnose(
        "no_formula",
        "in double backward, autograd reaches an operator that has no backward of its own.",
        when=lambda a: "no autograd formula" in str(a.error) and "second_upstream" in a.inputs,
    )
    t.diagnose(
        "negative_index",
        "it fails on a negative index. `table[index]` accepts one, but `index_select` and `gather` do not.",
        when=lambda a: re.search("out of (range|bounds)", str(a.error)) and a.inputs["index"].min() < 0,
    )
    for kind, text, message in [
        (
            "reads_values",
            "tensor subclasses",
            "NumPy is called during tracing, on a tensor that has no values.",
        ),
        (
            "fake_reads_values",
            "_local_scalar_dense",
            "a fake or a backward reads the values of a tensor. During tracing, tensors have none.",
        ),
        ("no_fake", "no fake impl", "an operator has no fake implementation."),
        ("no_formula", "no autograd formula", "autograd reaches an operator that has no backward."),
        (
            "gradient_count",
            "number of gradients",
            "a `backward` does not return one value for each argument. (Before version 2.14, torch's message counts one argument too many.)",
        ),
        (
            "setup_names",
            "argument '(ctx|inputs|output)'",
            "`setup_context` needs the parameter names `ctx`, `inputs` and `output`.",
        ),
    ]:
        t.diagnose(kind, message, when=lambda a, text=text: re.search(text, str(a.error)))

    operators.require_operator(take_rows)
    table, index, grad_y = t.floats(4, 2), torch.tensor([2, 0, 2]), t.floats(3, 2)
    once = t.differentiable(take_rows, like=lookup)
    with operators.calls_of(numpy_add_rows) as calls:
        once(table=table, index=index)
        t.require(calls, "routine_not_used", "the backward does not call `numpy_add_rows`.")
        operators.require_parts_within(
            t, gradient_through(take_rows), table=table, index=index, grad_y=grad_y
        )
        calls.clear()
        got = t.call(compiled_gradient, table=table, index=index, grad_y=grad_y)
        t.require(calls, "routine_not_used", "the compiled backward does not call `numpy_add_rows`.")
    t.same(got, gradient_through(lookup)(table, index, grad_y), "the compiled gradient")

    def second_derivative(f):
        def through_gradient(table, index, grad_y, second_upstream):
            table, grad_y = table.detach().requires_grad_(), grad_y.detach().requires_grad_()
            y = f(table, index)
            (gradient,) = torch.autograd.grad(y, table, grad_y, create_graph=True)
            kept = [value for x in (y, gradient) for value in getattr(x.grad_fn, "__dict__", {}).values()]
            on_ctx = "a tensor is kept as an attribute of `ctx`, where its version is not checked."
            t.require(not any(map(torch.is_tensor, kept)), "tensor_on_ctx", on_ctx)
            no_graph = "with `create_graph=True`, the gradient of `table` has no path to `grad_y`. Is `grad_y` detached before it reaches an operator?"
            t.require(gradient.requires_grad, "backward_not_recorded", no_graph)
            return torch.autograd.grad(
                gradient, grad_y, second_upstream, allow_unused=True, materialize_grads=True
            )[0]

        return through_gradient

    def twice(**inputs):
        got = t.call(second_derivative(take_rows), **inputs)
        right = second_derivative(lookup)(*inputs.values())
        detail = f"The second backward pass gives {got.tolist()}, not {right.tolist()}."
        wrong = "the first derivative is right, but double backward gives `grad_y` the wrong gradient."
        t.require(got.allclose(right), "wrong_second_derivative", wrong, detail)

    twice(table=table, index=index, grad_y=grad_y, second_upstream=t.floats(4, 2))
    ### BEGIN HIDDEN TESTS
    t.hidden("more lookups than rows, a negative index, and a table that is not contiguous")
    table, index, grad_y = t.floats(3, 2).T, torch.tensor([1, -1, 0, 1, 1]), t.strided(5, 3)
    once(table=table, index=index)
    twice(table=table, index=index, grad_y=grad_y, second_upstream=t.strided(2, 3))
    t.hidden("float32, and a table that is not contiguous")
    inputs = {"table": table.float(), "index": index, "grad_y": grad_y.float()}
    operators.require_parts_within(t, gradient_through(take_rows), **inputs)
    ### END HIDDEN TESTS


# %% [markdown]
# ## Declaring a write
#
# We can now explain the first example. `mirror_` declared `mutates_args=()`, and it returns nothing. By its own description, it has no effect. Here is the graph that the compiler made of `predict`, with one step on each line.

# %%
# Demo: the graph, with the write not declared
show.compiled_graphs(predict, torch.ones(4, requires_grad=True), torch.ones(2, 4), forward_only=True)

# %% [markdown]
# `mirror_` is not there. A compiler removes any step that has no effect. The repair is to name `x` in `mutates_args`. We also add `device_types="cpu"`, which says that this kernel is only for the CPU: NumPy cannot write to the memory of a GPU. An operator that declares a write and returns nothing needs no fake, because PyTorch supplies one.


# %%
# Demo: the first example, repaired
@custom_op("demo::declared_mirror_", mutates_args=["x"], device_types="cpu")
def declared_mirror_(x: Tensor) -> None:
    rows = x.detach().numpy()
    rows[:] = np.flip(rows, -1).copy()


def repaired_predict(weight, rows):
    pixels = rows.clone()
    declared_mirror_(pixels)
    return (pixels * weight).sum(-1)


weight, _, validation = train(torch.compile(repaired_predict, backend="aot_eager"))
print(f"validation loss: {validation[-1]:.2f}")
show.tensors({"weight, compiled": weight.round(decimals=1)})

# %% [markdown]
# The declaration matters in eager mode too. A write through NumPy does not change the version counter of lesson 05. PyTorch increases the counter of each argument in `mutates_args`, and of no other. Below, `exp` saves its output, and the operator then overwrites it.


# %%
# Demo: the write, with and without its declaration
def gradient_after(write):
    x = torch.tensor([1.0, 2.0, 3.0]).log().requires_grad_()
    y = x.exp()
    loss = y.sum()
    write(y)
    return torch.autograd.grad(loss, x)[0]


print("no write:  ", gradient_after(lambda y: None))
print("undeclared:", gradient_after(mirror_))
print("declared:   ", end="")
with show.error():
    gradient_after(declared_mirror_)

# %% [markdown]
# So the declaration protects a tensor that was saved *before* the write: a wrong gradient becomes the usual version error.

# %% [markdown] exercise="track_writes_declared" points=2 minutes=10
# ### Declare exactly the writes
#
# `track_kernel` keeps some statistics of a layer's activations. Its author has declared only the most obvious write. Leave the kernel as it is, and repair `mutates_args`.
#
# List every argument that the kernel can write to, on any input. List no others: a false declaration causes a version error wherever that tensor was saved.
#
# Hint 1: For each line that writes: is the array still the caller's memory at that point, or a new array with the same name?
#
# Hint 2: `a = a * b` makes a new array. `+=`, `out=` and an assignment to a slice write into an existing one, which may be a view. A write that happens only sometimes must be declared too.


# %%
# Set-up: track_kernel
def track_kernel(x: Tensor, scale: Tensor, mean: Tensor, peak: Tensor, limit: Tensor, counts: Tensor) -> None:
    x, scale, mean, peak, limit, counts = (a.numpy(force=True) for a in (x, scale, mean, peak, limit, counts))
    x = x * scale
    x -= mean
    mean += 0.1 * x.mean(0)
    size = np.abs(x, out=x).max(0)
    np.maximum(peak, size, out=peak)
    limit = limit.clip(min=1)
    limit *= 10
    if (size > limit).any():
        overflows = counts[-1:]
        overflows += 1


# %%
# Answer: track_writes_declared
track = custom_op("course::track", track_kernel, mutates_args=["mean"], device_types="cpu")
### BEGIN SOLUTION (replaces the code above)
# Why: x and limit name new arrays by the time that they are written to. peak is written through out=, and
#   counts through a view, though only after an overflow.
track = custom_op("course::track", track_kernel, mutates_args=["mean", "peak", "counts"], device_types="cpu")
### END SOLUTION


# %%
# Test: track_writes_declared
@check.exercise("track_writes_declared", taught="13_custom_ops#Declaring a write", locate=False)
def test(t):
    def after(f, inputs):
        tensors = {name: value.clone() for name, value in inputs.items()}
        f(*tensors.values())
        return tensors

    def require_declared(x, *, every_write):
        inputs = {"x": x, "scale": t.floats(3), "mean": t.floats(3), "peak": torch.zeros(3).double()}
        inputs |= {"limit": t.floats(3), "counts": torch.tensor([4, 2])}
        got, right = t.call(lambda *_: after(track, inputs), **inputs), after(track_kernel, inputs)
        written = [name for name in inputs if not right[name].equal(inputs[name])]
        for name in inputs:
            other = f"it no longer leaves in `{name}` the values that `track_kernel` does."
            t.require(got[name].allclose(right[name]), "kernel_changed", other)
        for name in inputs if every_write else ():
            needless = f"`{name}` is declared, but the kernel never writes to the caller's `{name}`."
            t.require(name in written or not got[name]._version, "write_declared", needless)
        ways = {
            "mean": "with `+=`",
            "peak": "with `out=`",
            "counts": "through a view, and only on some inputs",
        }
        for name in written:
            missing = f"the kernel writes to an argument that is not declared. It does so {ways[name]}."
            t.require(
                got[name]._version and name in operators.declared_writes(track), "write_not_declared", missing
            )

    operators.require_operator(track)
    require_declared(t.floats(2, 3), every_write=False)
    require_declared(10_000 * t.floats(2, 3), every_write=True)
    ### BEGIN HIDDEN TESTS
    t.hidden("a single row")
    require_declared(10_000 * t.floats(1, 3), every_write=True)
    ### END HIDDEN TESTS


# %% [markdown]
# ## A write and a backward
#
# `mutates_args` does only half of what `mark_dirty` did in lesson 08. It increases the version, but it does not give the tensor a new history. And you cannot add a backward to such an operator.

# %%
# Demo: autograd does not record a declared write
x, grad_h = torch.ones(3, requires_grad=True), torch.tensor([1.0, 2.0, 3.0])
h = x.clone()
declared_mirror_(h)
print("the history of h:", h.grad_fn.name())
print("the gradient:    ", torch.autograd.grad(h, x, grad_h)[0], "but a flip should give", grad_h.flip(0))
with show.error():
    declared_mirror_.register_autograd(lambda ctx, grad_y: grad_y.flip(-1))

# %% [markdown]
# The write is declared, and yet the gradient is wrong, with no error: it skips the flip. So if an operator writes, give it only tensors that need no gradient, such as data, statistics and caches. An operator that needs a backward must be **functional**: it returns new tensors, and changes none of its inputs.

# %% [markdown] exercise="row_median_repair" points=2 minutes=10
# ### Repair the gradient of a median
#
# `row_median(x)` gives the median of each row of a matrix. The rows have an odd length, and no ties. The values are right, and the backward follows lesson 02: the gradient goes to the entry that was chosen. Yet in training, the gradient always goes to the middle column.
#
# Find the cause, and repair the operator. Its kernel must still call `numpy_median`, which belongs to a library that you cannot change.
#
# Hint 1: Print `x` before and after a call. When does `setup_context` run: before the kernel, or after it?
#
# Hint 2: Look up what NumPy's `partition` method returns. Then ask whose memory the array uses, and whether this operator may declare a write.


# %%
# Set-up: numpy_median
@operators.watched
def numpy_median(array):
    middle = array.shape[1] // 2
    array.partition(middle, axis=1)
    return array[:, middle].copy()


# %%
# Answer: row_median_repair
@custom_op("course::row_median", mutates_args=())
def row_median(x: Tensor) -> Tensor:
    return torch.from_numpy(numpy_median(x.numpy(force=True))).to(x.device)


def row_median_setup(ctx, inputs, output):
    ctx.save_for_backward(inputs[0], output)


def row_median_backward(ctx, grad_y):
    x, y = ctx.saved_tensors
    return grad_y[:, None] * (x == y[:, None])


row_median.register_autograd(row_median_backward, setup_context=row_median_setup)


### BEGIN SOLUTION (replaces the code above)
# Why: partition reorders each row in place, and moves the median to the middle column. The array shares the
#   memory of x, so x was reordered before it was saved. Now only a copy is reordered.
@custom_op("course::row_median", mutates_args=())
def row_median(x: Tensor) -> Tensor:
    return torch.from_numpy(numpy_median(x.numpy(force=True).copy())).to(x.device)


def row_median_setup(ctx, inputs, output):
    ctx.save_for_backward(inputs[0], output)


def row_median_backward(ctx, grad_y):
    x, y = ctx.saved_tensors
    return grad_y[:, None] * (x == y[:, None])


row_median.register_autograd(row_median_backward, setup_context=row_median_setup)
### END SOLUTION


# %%
# Test: row_median_repair
@check.exercise("row_median_repair", taught="13_custom_ops#A write and a backward", locate=False)
def test(t):
    def median(x):
        return x.median(1).values

    def require_no_write(x):
        given = x.clone()
        with operators.calls_of(numpy_median) as calls:
            t.call(lambda _: row_median(given), x=x)
        t.require(calls, "routine_not_used", "the kernel does not call `numpy_median`.")
        shared = any(np.shares_memory(array, given.numpy()) for array, *_ in calls)
        changed = "the operator changes its input."
        if shared:
            changed += (
                " `numpy_median` gets the memory of `x`: nothing has copied it by the time of that call."
            )
        detail = f"`x` was {x.tolist()}. After the call, it is {given.tolist()}."
        t.require(given.equal(x), "hidden_write", changed, detail)
        t.require(not shared, "hidden_write", "the operator writes to its input, and then restores it.")
        t.require(not given._version, "write_declared", "the operator increases the version of its input.")

    operators.require_operator(row_median)
    x = t.tensor([[5, 9, 1], [3, 2, 4]])
    require_no_write(x)
    case = operators.formula(t, row_median, like=median)
    case(x=x)
    operators.require_any_device(t, row_median, x=x)
    ### BEGIN HIDDEN TESTS
    t.hidden("longer rows, not contiguous")
    require_no_write(t.floats(5, 3).T)
    case(x=t.strided(3, 5))
    t.hidden("a single row")
    require_no_write(t.floats(1, 7))
    case(x=t.floats(1, 7))
    ### END HIDDEN TESTS


# %% [markdown]
# ## Testing an operator
#
# An operator has four parts: a kernel, a schema, a fake and a backward. **`opcheck`** runs it on a **sample**, which is one tuple of arguments, and tests whether the parts agree.

# %%
# Demo: opcheck, on a right operator and on the first example
repeat = custom_op("demo::repeat", repeat_kernel, mutates_args=())
repeat.register_fake(repeat_fake)
repeat.register_autograd(repeat_backward, setup_context=repeat_setup)
x = torch.tensor([1.0, 2.0, 3.0], dtype=torch.float64, requires_grad=True)

for operator, sample in [(repeat, (x, 2)), (mirror_, (x.detach(),))]:
    print(operator)
    for name, result in opcheck(operator, sample, raise_exception=False).items():
        print(f"   {name:28}{str(result).splitlines()[0]}")

# %% [markdown]
# One call would have found the bug in `mirror_`. This is what each test looks at:
#
# | Test | It checks that |
# |:--|:--|
# | `test_schema` | the kernel writes only to the declared arguments, and returns no view of an input |
# | `test_autograd_registration` | autograd is connected to the operator in a supported way |
# | `test_faketensor` | the fake describes the kernel's result |
# | `test_aot_dispatch_dynamic` | both passes can be traced, and then give the same results and gradients as in eager mode |
#
# `gradcheck` works as it did in lesson 03. It runs in eager mode, and compares `backward` with finite differences of the kernel.

# %% [markdown] exercise="which_check_fails" points=2 minutes=9
# ### Predict which check finds each bug
#
# The next cell makes six wrong versions of an operator that should turn `[a, b, c]` into `[a, a, b, b, c, c]`. (To *tile* is to repeat the whole vector instead.) Each is tested on a `float64` vector that requires grad. Which checks fail or raise an error? Replace each `...` with `"opcheck"`, `"gradcheck"`, `"both"` or `"neither"`.
#
# Hint 1: Each check compares two things. For each bug, do those two things differ?
#
# Hint 2: For each check, list the parts that it runs, and where it gets the values that it expects. Does either one know what the operator was meant to compute?


# %%
# Set-up: six_bugs
def twice_kernel(x: Tensor) -> Tensor:
    return repeat_kernel(x, 2)


def tiling_kernel(x: Tensor) -> Tensor:
    return torch.cat([x, x])  # [a, b, c, a, b, c]


right_parts = {
    "kernel": twice_kernel,
    "fake": lambda x: x.new_empty(2 * x.shape[0]),
    "backward": lambda ctx, g: g[0::2] + g[1::2],
}
six_bugs = {
    "one copy is forgotten": {"backward": lambda ctx, g: g[0::2]},
    "the gradient is passed on": {"backward": lambda ctx, g: g},
    "the fake has the default dtype": {"fake": lambda x: torch.empty(2 * x.shape[0])},
    "the backward uses NumPy": {"backward": lambda ctx, g: torch.tensor(g.numpy().reshape(-1, 2).sum(1))},
    "the kernel tiles": {"kernel": tiling_kernel},
    "both passes tile": {"kernel": tiling_kernel, "backward": lambda ctx, g: g.reshape(2, -1).sum(0)},
}


def operator_from(kernel, fake, backward, setup_context=None):
    operator = custom_op(f"checks::{kernel.__name__}", kernel, mutates_args=())
    operator.register_fake(fake)
    operator.register_autograd(backward, setup_context=setup_context)
    return operator


def fails(test, *arguments, **options):
    try:
        test(*arguments, **options)
    except Exception:
        return True
    return False


# %%
# Answer: which_check_fails
found_by = {
    "one copy is forgotten": ...,
    "the gradient is passed on": ...,
    "the fake has the default dtype": ...,
    "the backward uses NumPy": ...,
    "the kernel tiles": ...,
    "both passes tile": ...,
}
### BEGIN SOLUTION (replaces the code above)
# Why: only gradcheck tests the values of a gradient, and only opcheck traces. A gradient of the wrong shape
#   raises an error in any backward pass. If all parts agree on the wrong function, neither check can know.
found_by = {
    "one copy is forgotten": "gradcheck",
    "the gradient is passed on": "both",
    "the fake has the default dtype": "opcheck",
    "the backward uses NumPy": "opcheck",
    "the kernel tiles": "gradcheck",
    "both passes tile": "neither",
}
### END SOLUTION


# %%
# Test: which_check_fails
@check.exercise("which_check_fails", taught="13_custom_ops#Testing an operator")
def test(t):
    words = ["neither", "opcheck", "gradcheck", "both"]

    def finders(bug, x):
        operator, sample = operator_from(**right_parts | six_bugs[bug]), (x.requires_grad_(),)
        with compiling.fresh_compiler():
            return words[fails(opcheck, operator, sample) + 2 * fails(gradcheck, operator, sample)]

    questions = {
        "one copy is forgotten": "The gradient has the right shape. What does each check compare it with?",
        "the gradient is passed on": "What shape has this gradient? Which checks run a backward pass?",
        "the fake has the default dtype": "The sample is `float64`. Which checks run the fake?",
        "the backward uses NumPy": "Are the numbers right? Which checks run `backward` without real values?",
        "the kernel tiles": "Does the fake still describe this kernel? Is `backward` still its derivative?",
        "both passes tile": "Is there any pair of parts that disagree with each other?",
    }
    t.prediction(found_by, {}, ask=questions)
    for bug, word in found_by.items():
        known = str(word).strip().lower() in words
        t.require(known, "wrong_type", f"the prediction for `{bug}` is not one of the four words.")
    t.prediction(found_by, {bug: finders(bug, t.floats(3)) for bug in six_bugs}, ask=questions)
    ### BEGIN HIDDEN TESTS
    t.hidden("a longer vector")
    t.prediction(found_by, {"the kernel tiles": finders("the kernel tiles", t.floats(5))}, ask=questions)
    ### END HIDDEN TESTS


# %% [markdown]
# ## Choosing the samples
#
# So an operator needs three tests: `opcheck`, `gradcheck`, and a comparison of its result with a simple reference. And all three see only the samples that you give them. Here `opcheck` passes an operator that has no backward at all.

# %%
# Demo: a sample that tests too little
unfinished = custom_op("demo::unfinished", repeat_kernel, mutates_args=())
unfinished.register_fake(repeat_fake)
for requires_grad in (False, True):
    sample = (torch.ones(3, requires_grad=requires_grad), 2)
    verdict = "fails" if fails(opcheck, unfinished, sample) else "passes"
    print(f"requires_grad={requires_grad}: opcheck {verdict}")

# %% [markdown] exercise="roll_samples" points=3 minutes=17
# ### Find six bugs with two samples
#
# An operator `roll(x, steps)` should compute `torch.roll(x, steps, dims=-1)`. Return a list of **at most two** samples `(x, steps)` for its tests. Each `x` is a `float32` or `float64` tensor on the CPU, with 1 to 50 entries and at least one dimension.
#
# Each sample goes to `opcheck`, and to a comparison with `torch.roll`. It also goes to `gradcheck`, if `x` is `float64` and requires grad. (`gradcheck` refuses a tensor from `expand`.) Each of these bugs, alone, must make some test fail:
#
# 1. The kernel rolls all entries as one long vector, not each row by itself.
# 2. The kernel reads the memory of `x` as if `x` were contiguous.
# 3. When `steps` is 0, the kernel returns `x` itself.
# 4. The fake always returns `float32`.
# 5. The fake always returns `float64`.
# 6. The backward rolls in the same direction as the forward.
#
# Hint 1: For each bug, on which inputs is the wrong operator still right? Which bugs can be found when `steps` is 0?
#
# Hint 2: One bug decides the `steps` of one sample, and another decides the dtype of the other. Avoid symmetry: equal values, a single row, or a roll by half of a row.


# %%
# Answer: roll_samples
def roll_samples():
    ### BEGIN SOLUTION
    # Why: bugs 1 and 6 need a real roll of several rows, and gradcheck needs float64. That leaves float32
    #   and steps=0 for the other sample. Its transpose has distinct values and is not contiguous.
    x = torch.rand(2, 3, dtype=torch.float64, requires_grad=True)
    return [(x, 1), (x.float().T, 0)]
    ### END SOLUTION


# %%
# Test: roll_samples
@check.exercise("roll_samples", taught="13_custom_ops#Choosing the samples", locate=False)
def test(t):
    def rolled(x, steps):
        return x.roll(steps, -1).contiguous()

    def is_found(samples, kernel=rolled, dtype=None, direction=-1):
        def roll_kernel(x: Tensor, steps: int) -> Tensor:
            return kernel(x, steps)

        roll = operator_from(
            roll_kernel,
            fake=lambda x, steps: x.new_empty(x.shape, dtype=dtype),
            backward=lambda ctx, grad_y: (grad_y.roll(direction * ctx.steps, -1), None),
            setup_context=lambda ctx, inputs, output: setattr(ctx, "steps", inputs[1]),
        )
        # Tracing is slow, and finds none of these bugs that the other tests miss.
        quick = ("test_schema", "test_faketensor")
        return any(
            fails(opcheck, roll, (x, steps), test_utils=quick)
            or fails(lambda x, steps: torch.testing.assert_close(roll(x, steps), rolled(x, steps)), x, steps)
            or (x.dtype == torch.float64 and x.requires_grad and fails(gradcheck, roll, (x, steps)))
            for x, steps in samples
        )

    def draw_samples():
        samples = t.call(roll_samples)
        pairs = isinstance(samples, list | tuple) and all(
            isinstance(x, list | tuple) and len(x) == 2 and isinstance(x[0], Tensor) and type(x[1]) is int
            for x in samples
        )
        t.require(pairs, "wrong_type", "it should return a list of pairs, each of a tensor and an `int`.")
        t.require(len(samples) <= 2, "too_many_samples", "it returns more than two samples.")
        for x, _ in samples:
            allowed = x.dtype in (torch.float32, torch.float64) and x.is_cpu
            t.require(allowed, "bad_sample", "each `x` must be `float32` or `float64`, and on the CPU.")
            t.require(
                x.ndim and 1 <= x.numel() <= 50,
                "bad_sample",
                "each `x` needs a dimension, and 1 to 50 entries.",
            )
            shared = (
                x.dtype == torch.float64
                and x.requires_grad
                and any(n > 1 and not step for n, step in zip(x.shape, x.stride()))
            )
            expanded = "`gradcheck` cannot use an expanded tensor, because its entries share memory."
            t.require(not shared, "bad_sample", expanded)
        t.require(not is_found(samples), "bad_sample", "a right operator fails the tests on these samples.")
        return samples

    def as_one_vector(x, steps):
        return x.flatten().roll(steps).reshape(x.shape).contiguous()

    def ignoring_strides(x, steps):
        return rolled(x.as_strided(x.shape, torch.empty(x.shape).stride()), steps)

    samples = draw_samples()
    checked = [(x.shape[-1], steps) for x, steps in samples if x.dtype == torch.float64 and x.requires_grad]
    rolls = " and ".join(f"rows of {length} with `steps={steps}`" for length, steps in checked)
    direction = f"`gradcheck` runs only on {rolls}. There, both directions give the same result."
    if not checked:
        direction = "No sample goes to `gradcheck`: none is `float64` and also requires grad."
    bugs = [
        ({"kernel": as_one_vector}, "When does an entry leave its row, and would you see that it has?"),
        ({"kernel": ignoring_strides}, "Is there an `x` whose values are in another order in memory?"),
        ({"kernel": lambda x, steps: rolled(x, steps) if steps else x}, "Does any sample reach that case?"),
        ({"dtype": torch.float32}, "For which dtype is that fake wrong?"),
        ({"dtype": torch.float64}, "For which dtype is that fake wrong?"),
        ({"direction": 1}, direction),
    ]
    for number, (bug, question) in enumerate(bugs, 1):
        t.require(
            is_found(samples, **bug),
            "bug_missed",
            f"the operator with bug {number} passes every test.",
            question,
        )
    ### BEGIN HIDDEN TESTS
    t.hidden("bug 3 written in another way")
    found = is_found(samples, kernel=lambda x, steps: rolled(x, steps) if steps else x[...])
    t.require(found, "bug_missed", "the operator with bug 3 passes every test.")
    ### END HIDDEN TESTS


# %% [markdown]
# ## What compilation saves
#
# The rest of this lesson applies to any compiled function, with custom operators or without. The compiler traces the forward and backward passes together, and then divides the steps into two graphs. Here they are for a flip and a pad, written with torch's own operators.

# %%
# Demo: the two graphs of a flip and a pad
show.compiled_graphs(lambda x: F.pad(x.flip(0), (1, 2)), torch.ones(3, requires_grad=True))

# %% [markdown]
# The backward graph is what you would write by hand. It crops, by a pad with negative widths, and then flips. (To print the two graphs in your own program, set the environment variable `TORCH_LOGS=aot_graphs`.)
#
# Usually the backward graph also needs tensors from the forward graph. In eager mode, each operator saves what it needs. The compiler sees both graphs, so it has a choice: it can save a tensor, or **recompute** it from another one, like the checkpoints of lesson 08.
#
# Choose a function, and turn recomputation on and off. A recomputed step has a dashed border. `custom_sin` is a custom operator that computes a sine.


# %%
# Demo: saved or recomputed?
@custom_op("demo::custom_sin", mutates_args=())
def custom_sin(x: Tensor) -> Tensor:
    return torch.from_numpy(np.sin(x.numpy(force=True)))


custom_sin.register_fake(torch.empty_like)
custom_sin.register_autograd(
    lambda ctx, grad_y: grad_y * ctx.saved_tensors[0].cos(),
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
)
functions = {
    "three sines": lambda x: x.sin().sin().sin(),
    "a matrix product, then two sines": lambda x: (x @ x).sin().sin(),
    "three custom sines": lambda x: custom_sin(custom_sin(custom_sin(x))),
}


def draw_graphs(function, recompute):
    return show.compiled_graphs(
        functions[function], torch.ones(8, 8, requires_grad=True), recompute=recompute
    )


show.explore(draw_graphs, function=list(functions), recompute=[True, False])

# %% [markdown]
# Without recomputation, three sines save three tensors, as in eager mode. With it, they save one. `torch.compile` has recomputation on. Its main rules are these:
#
# - It recomputes cheap steps, such as plain copies and arithmetic on each entry. It prefers to save an *input* or a view of one, which is in memory already.
# - It does not recompute a matrix product, which costs a lot.
# - It does not recompute a custom operator, whose cost it does not know.
#
# So in a real model, wrap only the code that the compiler cannot trace. A custom operator made of torch operations, like some of our small examples, hides them from the compiler.
#
# ## What becomes of a write
#
# The compiler can move and repeat steps only if no step changes a tensor. So it first replaces each in-place write with a step that makes a new tensor. That makes the step functional, so this is called **functionalization**. The function below writes twice to a tensor of its own, and once to an input.


# %%
# Demo: three in-place writes
def count_and_scale(x, calls):
    calls.add_(1)
    h = 2 * x
    h.sub_(1)
    h.div_(3)
    return h


show.compiled_graphs(count_and_scale, torch.ones(3, requires_grad=True), torch.zeros(()), forward_only=True)

# %% [markdown]
# `sub_` and `div_` have become `sub` and `div`. The caller must see the write to `calls`, so one `copy_` at the end puts the new value there. A declared write by a custom operator is replaced in the same way.

# %%
# Demo: the graph of the first example, repaired
show.compiled_graphs(repaired_predict, torch.ones(4, requires_grad=True), torch.ones(2, 4), forward_only=True)

# %% [markdown]
# `auto_functionalized` runs the operator on a copy. It returns the operator's result, here `None`, and then the copy. Later steps use that copy, so the compiler can no longer remove the operator.
#
# Do version errors disappear, then? No. The backward pass is traced *with* the version check. So overwriting the saved output of `exp` is still an error, and now the forward pass raises it.

# %%
# Demo: a version error during tracing
with show.compiler_error():
    torch.compile(lambda x: x.exp().add_(1), backend="aot_eager")(torch.ones(3, requires_grad=True))

# %% [markdown]
# Compilation can also *cause* a version error. The tensors in the "saved" column have their versions checked, and they may not be the ones that eager mode saves. In this example, the caller refills the batch `x` before the backward pass.


# %%
# Set-up: refill
def refill_then_backward(f):
    x, w = torch.rand(3, 3), torch.rand(3, 3, requires_grad=True)
    loss = f(x, w).sum()
    x.copy_(torch.rand(3, 3))
    loss.backward()


# %%
# Demo: an error only when compiled
def scaled(x, w):
    return x.sin() * w


refill_then_backward(scaled)
print("eager mode: no error")
with show.error():
    refill_then_backward(torch.compile(scaled, backend="aot_eager"))
show.compiled_graphs(scaled, torch.rand(3, 3), torch.rand(3, 3, requires_grad=True))

# %% [markdown]
# Eager mode saves the result of `x.sin()`, which nobody changes. The compiled function saves `x`, and recomputes the sine.

# %% [markdown] exercise="refill_verdicts" points=2 minutes=8
# ### Predict where a refilled batch raises an error
#
# Each function below is given to `refill_then_backward`, once as it is and once compiled. Only `w` requires grad. `custom_copy` is a custom operator that returns a copy of its input.
#
# In which runs is there a version error? Replace each `...` with `"eager"`, `"compiled"`, `"both"` or `"neither"`.
#
# Hint 1: Which tensor does the gradient of `w` need? Does that tensor share a version counter with `x`?
#
# Hint 2: If it does not, ask whether the compiler would compute it again from `x`. The three rules in "What compilation saves" decide that.


# %%
# Set-up: refill_functions
@custom_op("checks::custom_copy", mutates_args=())
def custom_copy(x: Tensor) -> Tensor:
    return x.clone()


custom_copy.register_fake(torch.empty_like)
refill_functions = {
    "x + w": lambda x, w: x + w,
    "x[0] * w": lambda x, w: x[0] * w,
    "x.clone() * w": lambda x, w: x.clone() * w,
    "(x @ x) * w": lambda x, w: (x @ x) * w,
    "custom_copy(x) * w": lambda x, w: custom_copy(x) * w,
}

# %%
# Answer: refill_verdicts
raises_in = {
    "x + w": ...,
    "x[0] * w": ...,
    "x.clone() * w": ...,
    "(x @ x) * w": ...,
    "custom_copy(x) * w": ...,
}
### BEGIN SOLUTION (replaces the code above)
# Why: a sum saves nothing, and a view shares the counter of x. A clone is cheap, so the compiler saves x and
#   clones it again. It saves the result of a matrix product or of a custom operator, as eager mode does.
raises_in = {
    "x + w": "neither",
    "x[0] * w": "both",
    "x.clone() * w": "compiled",
    "(x @ x) * w": "neither",
    "custom_copy(x) * w": "neither",
}
### END SOLUTION


# %%
# Test: refill_verdicts
@check.exercise("refill_verdicts", taught="13_custom_ops#What compilation saves")
def test(t):
    words = ["neither", "eager", "compiled", "both"]

    def raises(f):
        try:
            refill_then_backward(f)
        except RuntimeError as error:
            if "modified by an inplace operation" not in str(error):
                raise
            return True
        return False

    def runs_that_raise(f):
        return words[raises(f) + 2 * raises(torch.compile(f, backend="aot_eager"))]

    questions = {
        "x + w": "Does the backward of a sum need any tensor from the forward pass?",
        "x[0] * w": "Is `x[0]` a view or a copy? Whose version counter does it use?",
        "x.clone() * w": "What does eager mode save? Is a clone cheap enough for the compiler to run it again?",
        "(x @ x) * w": "The gradient of `w` needs `x @ x`. Would the compiler compute that a second time?",
        "custom_copy(x) * w": "Does the compiler know that this operator is cheap?",
    }
    t.prediction(raises_in, {}, ask=questions)
    for name, word in raises_in.items():
        known = str(word).strip().lower() in words
        t.require(known, "wrong_type", f"the prediction for `{name}` is not one of the four words.")
    with compiling.fresh_compiler():
        t.prediction(
            raises_in, {name: runs_that_raise(f) for name, f in refill_functions.items()}, ask=questions
        )
        ### BEGIN HIDDEN TESTS
        t.hidden("other values")
        t.prediction(
            raises_in, {name: runs_that_raise(f) for name, f in refill_functions.items()}, ask=questions
        )
        ### END HIDDEN TESTS


# %% [markdown]
# ## One node for the whole graph
#
# How do the two graphs fit into autograd? Here is a function with two losses that have nothing in common. We draw the autograd graph of the *first* loss, in eager mode and compiled.


# %%
# Demo: the autograd graph of one loss
def two_losses(a, b):
    return a.sin().sum(), b.exp().sum()


compiled_losses = torch.compile(two_losses, backend="aot_eager")
for f in (two_losses, compiled_losses):
    a, b = torch.ones(3, requires_grad=True), torch.ones(3, requires_grad=True)
    first, second = f(a, b)
    display(show.graph(first, first=first, second=second, a=a, b=b))

# %% [markdown]
# The compiled function is one more generated Function. Its `forward` runs the forward graph, and its `backward` runs the backward graph. It has two outputs, and autograd cannot see which output depends on which input.
#
# So a backward pass from *either* loss runs the whole backward graph. As in lesson 03, the unused output gets a gradient of zeros. Afterwards, all the saved tensors are freed.

# %%
# Demo: two backward passes through one node
for label, f in {"eager mode": two_losses, "compiled": compiled_losses}.items():
    a, b = torch.ones(3, requires_grad=True), torch.ones(3, requires_grad=True)
    first, second = f(a, b)
    first.backward()
    print(f"{label}: after the first backward pass, b.grad is {b.grad}")

with show.error():
    second.backward()

# %% [markdown]
# The second backward pass fails, although the losses are independent. The zeros raise no error, but they do harm too. An optimizer skips a parameter whose gradient is `None`. It applies weight decay and momentum to one whose gradient is zero.

# %%
# Demo: a parameter that is not in the loss changes
for label, f in {"eager mode": two_losses, "compiled": compiled_losses}.items():
    a, b = torch.ones(3, requires_grad=True), torch.ones(3, requires_grad=True)
    first, second = f(a, b)
    first.backward()
    torch.optim.AdamW([a, b], lr=0.1, weight_decay=1).step()
    print(f"{label}: after a step on the first loss, b is {b.detach()}")

# %% [markdown]
# The error message suggested `retain_graph=True`. That would not remove the zeros, and it can be refused. If the very first backward pass does not retain the graph, the compiler assumes that no later one will. It then lets the backward graph reuse the memory of saved intermediate results, such as the output of `exp`. It calls them **donated buffers**. That choice holds until the function is compiled again.
#
# There is a second, separate limit: compiled code has no double backward, which lesson 08 used.

# %%
# Demo: retain_graph and create_graph
a, b = torch.ones(3, requires_grad=True), torch.ones(3, requires_grad=True)
torch.compiler.reset()
compiled_losses(a, b)[0].backward()
print("retain_graph=True, after an earlier call without it:")
with show.error():
    compiled_losses(a, b)[0].backward(retain_graph=True)

sine = torch.compile(lambda x: x.sin().sum(), backend="aot_eager")
(gradient,) = torch.autograd.grad(sine(a), a, create_graph=True)
print("\ndouble backward:")
with show.error():
    gradient.sum().backward()

# %% [markdown] exercise="probe_losses_compiled" points=3 minutes=14
# ### Compile two losses that are trained separately
#
# An *encoder* turns each input into a vector of features. A *probe* is a small model that is trained on those features, to measure how useful they are. It must not train the encoder. `compile_losses` returns a function that computes the loss of each.
#
# The training loop is not yours. It may call `backward` on one loss or on both, in either order, with optimizer steps between them. That worked before the function was compiled. Make it work again: a backward pass from one loss must leave the other model's gradients as `None`.
#
# Both models must **still run compiled**, with `backend="aot_eager"`. Run the encoder only once in each call.
#
# Hint 1: How many nodes does the autograd graph have now? How many does it need, if one can be freed while the other is kept?
#
# Hint 2: Each compiled graph becomes one node, and it includes every function that is called inside it. The function that you return does not have to be compiled itself.


# %%
# Answer: probe_losses_compiled
def compile_losses(encoder, probe):
    def losses(x, target, labels):
        features = encoder(x)
        encoder_loss = F.mse_loss(features, target)
        probe_loss = F.mse_loss(probe(features.detach()), labels)
        return encoder_loss, probe_loss

    return torch.compile(losses, backend="aot_eager")


### BEGIN SOLUTION (replaces the code above)
# Why: each model is now a node of its own, and the detach between them is visible to autograd. A backward
#   pass from one loss never reaches the other model's node.
def compile_losses(encoder, probe):
    encoder = torch.compile(encoder, backend="aot_eager")
    probe = torch.compile(probe, backend="aot_eager")

    def losses(x, target, labels):
        features = encoder(x)
        encoder_loss = F.mse_loss(features, target)
        probe_loss = F.mse_loss(probe(features.detach()), labels)
        return encoder_loss, probe_loss

    return losses


### END SOLUTION


# %%
# Test: probe_losses_compiled
@check.exercise("probe_losses_compiled", taught="13_custom_ops#One node for the whole graph", locate=False)
def test(t):
    class Layer(torch.nn.Module):
        def __init__(self, *shape):
            super().__init__()
            self.weight = torch.nn.Parameter(t.floats(*shape) / 3)
            self.register_buffer("calls", torch.zeros(()))

        def forward(self, x):
            self.calls.add_(1)
            return (x @ self.weight).tanh()

    models = {"encoder": Layer(2, 3), "probe": Layer(3, 1)}
    encoder, probe = models.values()

    def in_eager_mode(x, target, labels):
        features = (x @ encoder.weight).tanh()
        return F.mse_loss(features, target), F.mse_loss((features.detach() @ probe.weight).tanh(), labels)

    def require_training(losses, order):
        batch = {"x": t.floats(4, 2), "target": t.floats(4, 3), "labels": t.floats(4, 1)}
        expected = dict(zip(models, in_eager_mode(*batch.values())))
        gradients = {name: torch.autograd.grad(expected[name], models[name].weight)[0] for name in models}
        encoder.calls.zero_()
        result = t.call(losses, **batch)
        t.same(result, tuple(expected.values()), "losses")
        t.require(
            encoder.calls == 1,
            "encoder_repeated",
            f"it runs the encoder {encoder.calls:g} times, and not once.",
        )
        got = dict(zip(models, result))
        for name, model in models.items():
            t.require(got[name].requires_grad, "graph_cut", f"the {name}'s loss has no graph.")
            is_compiled = model.weight in compiling.leaves_of_compiled_code(got[name])
            t.require(is_compiled, "not_compiled", f"the {name}'s loss does not come from a compiled {name}.")
        for name, other in (order, order[::-1]):
            encoder.weight.grad = probe.weight.grad = None
            t.call(lambda name=name: [got[name].backward()])
            if (stray := models[other].weight.grad) is not None:
                what = "a gradient, because the features that the probe gets are not detached"
                if not stray.any():
                    what = "a gradient of zeros, not `None`. Both losses come from one compiled graph, which includes whatever is called inside it"
                kind = "shared_node" if not stray.any() else "not_detached"
                t.require(False, kind, f"a backward pass from the {name}'s loss gives the {other} {what}.")
            t.same(models[name].weight.grad, gradients[name], f"the {name}'s gradient")
            with torch.no_grad():
                models[name].weight -= 0.1 * models[name].weight.grad

    with compiling.fresh_compiler():
        losses = t.call(lambda: compile_losses(encoder, probe))
        require_training(losses, ("probe", "encoder"))
        require_training(losses, ("encoder", "probe"))
        ### BEGIN HIDDEN TESTS
        t.hidden("more steps, on other batches")
        require_training(losses, ("probe", "encoder"))
        require_training(losses, ("encoder", "probe"))
        ### END HIDDEN TESTS


# %% [markdown]
# ## The same four topics
#
# To autograd, a custom operator is a Function that PyTorch has generated for you, and so is a compiled graph. So nearly every bug in this lesson is one that you have met before.
#
# | Topic | With a custom operator | In compiled code |
# |:--|:--|:--|
# | Indexing and `flip` (02) | Its backward sends each gradient back to the entry that was read, and adds repeats. | The backward graph holds the same flips and sums. |
# | One gradient for each argument (03) | Its backward returns one value for each argument in the schema. | The whole graph is one node. It gets a gradient for every output, even an unused one. |
# | Padding and shapes (04) | Its backward returns the input's shape, and its fake states the output's. | The shapes from tracing are written into the graph. |
# | Writes and versions (05) | Only `mutates_args` makes a write through NumPy visible. | Each write becomes a step that makes a new tensor. What is saved may differ from eager mode. |

# %% [markdown] exercise="review_the_operator" points=3 minutes=8
# ### Review an operator
#
# A colleague has wrapped a C routine as a custom operator, with `mutates_args=()`, a backward and a fake. The routine pads a signal and filters it. To save memory, it uses its input as working space. The fake is `torch.empty_like(x)`, although the result is longer than `x`. They write: "The result matches our reference, and the model trains in eager mode. I will turn on `torch.compile`, and run `opcheck` in place of `gradcheck`, since it is the newer tool."
#
# Reply in four or five sentences. What can each of the two false declarations cause, and how should it be repaired? Which tests should they run, and why?
#
# Double-click the cell below and replace its placeholder.
#
# Hint 1: Who else may have saved the input? Who reads the fake, and when?
#
# Hint 2: Look again at "A write and a backward", and at the bugs that only one of the two checks found.
#
# === BEGIN MARK SCHEME ===
#
# **Rubric**, 1 point each:
#
# - The undeclared write does not change the version counter, so a saved input gives a wrong gradient with no error, even in eager mode. The kernel must work on a copy. (Declaring the write does not earn the point: such an operator cannot have a backward.)
# - Eager mode never runs the fake. The compiler believes it, so compiled code uses the wrong length, and fails or is silently wrong. The fake must return the padded shape.
# - They need both checks: `opcheck` finds the two false declarations, but only `gradcheck` tests the values of the gradient.
#
# === END MARK SCHEME ===

# %% [markdown]
# <!-- Answer: review_the_operator -->
# ### BEGIN SOLUTION
# Your routine overwrites its input without changing the version counter, so any operator that saved that tensor gets a wrong gradient with no error, already in eager mode. You cannot declare the write, because an operator with a backward must be functional, so give the routine a copy. Eager mode never runs the fake, but the compiler writes the fake's length into the graph, so the compiled model will fail or be silently wrong until the fake returns the padded shape. `opcheck` finds both of these bugs, but it only compares your backward with itself. Keep `gradcheck` and the reference as well, and run all three on several samples.
# ### END SOLUTION

# %% [markdown]
# ## The rule
#
# 1. Neither autograd nor the compiler looks inside an operator. They believe its **schema**, its **fake** and its **backward**. Declare every write, and keep an operator functional if it needs a gradient. Outside code belongs in a kernel, in both passes.
# 2. `opcheck` tests that the parts agree, `gradcheck` tests the gradient, and a reference tests the result. Run all three, on samples that differ in shape, dtype and strides.
# 3. A compiled graph is **one node**, and what it saves may differ from eager mode. Compile separately whatever needs a backward pass of its own.
#
# In PyTorch's documentation: [Custom Python operators](https://docs.pytorch.org/tutorials/advanced/python_custom_ops.html), [Adding training support to an operator](https://docs.pytorch.org/tutorials/advanced/python_custom_ops_registrations.html), [`torch.library`](https://docs.pytorch.org/docs/stable/library.html), [`torch.compile`](https://docs.pytorch.org/docs/stable/generated/torch.compile.html), [`torch.compile` has different autograd semantics](https://docs.pytorch.org/docs/stable/torch.compiler_backward.html).
#
# ## Where you stand
#
# Save the notebook, then run the cell below. It also works as the first cell that you run after a restart.
