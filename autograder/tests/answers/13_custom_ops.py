# %% flip_pad_operator: passed
@torch.library.custom_op("course::flip_pad", mutates_args=[])
def flip_pad(x: torch.Tensor, before: int, after: int) -> Tensor:
    array = x.detach().cpu().numpy()
    return torch.tensor(np.array(numpy_flip_pad(array, before, after)), device=x.device)


# %% flip_pad_operator: passed
def kernel(signal, left, right):
    return signal.new_tensor(
        numpy_flip_pad(signal.to("cpu").detach().numpy(), before=left, after=right).copy()
    )


flip_pad = custom_op(
    "mine::flip_pad", kernel, mutates_args=(), schema="(Tensor signal, int left, int right) -> Tensor"
)
flip_pad.register_fake(lambda x, left, right: x.new_empty(*x.shape[:-1], x.shape[-1] + left + right))


# %% flip_pad_operator: passed
@custom_op("course::flip_pad", mutates_args=())
def flip_pad(x: Tensor, before: int, after: int) -> Tensor:
    if before + after == 0:
        return x.flip(-1)
    return torch.as_tensor(numpy_flip_pad(x.numpy(force=True), before, after)).to(x)


# %% flip_pad_operator: negative_stride
@custom_op("course::flip_pad", mutates_args=())
def flip_pad(x: Tensor, before: int, after: int) -> Tensor:
    return torch.from_numpy(numpy_flip_pad(x.numpy(force=True), before, after)).to(x.device)


# %% flip_pad_operator: negative_stride
@custom_op("course::flip_pad", mutates_args=())
def flip_pad(x: Tensor, before: int, after: int) -> Tensor:
    return torch.from_numpy(numpy_flip_pad(x.numpy(force=True), before, after)).clone().to(x.device)


# %% flip_pad_operator: negative_stride
@custom_op("course::flip_pad", mutates_args=())
def flip_pad(x: Tensor, before: int, after: int) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(numpy_flip_pad(x.numpy(force=True), before, after))).to(
        x.device
    )


# %% flip_pad_operator: negative_stride
@custom_op("course::flip_pad", mutates_args=())
def flip_pad(x: Tensor, before: int, after: int) -> Tensor:
    return torch.from_numpy(numpy_flip_pad(x.numpy(force=True).copy(), before, after)).to(x.device)


# %% flip_pad_operator: wrong_device
@custom_op("course::flip_pad", mutates_args=())
def flip_pad(x: Tensor, before: int, after: int) -> Tensor:
    return torch.from_numpy(numpy_flip_pad(x.numpy(force=True), before, after).copy())


# %% flip_pad_operator: wrong_device
@custom_op("course::flip_pad", mutates_args=())
def flip_pad(x: Tensor, before: int, after: int) -> Tensor:
    return torch.from_numpy(numpy_flip_pad(x.detach().numpy(), before, after).copy()).to(x.device)


# %% flip_pad_operator: result_shares_memory
@custom_op("course::flip_pad", mutates_args=())
def flip_pad(x: Tensor, before: int, after: int) -> Tensor:
    if before == after == 0:
        return x
    return torch.from_numpy(numpy_flip_pad(x.numpy(force=True), before, after)).to(x.device)


# %% flip_pad_operator: result_shares_memory
@custom_op("course::flip_pad", mutates_args=())
def flip_pad(x: Tensor, before: int, after: int) -> Tensor:
    if x.shape[-1] == 1 and before == after == 0:
        return torch.from_numpy(x.numpy(force=True)).to(x.device)
    return torch.from_numpy(numpy_flip_pad(x.numpy(force=True), before, after).copy()).to(x.device)


# %% flip_pad_operator: array_returned
@custom_op("course::flip_pad", mutates_args=())
def flip_pad(x: Tensor, before: int, after: int) -> Tensor:
    return numpy_flip_pad(x.numpy(force=True), before, after).copy()


# %% flip_pad_operator: routine_not_used
@custom_op("course::flip_pad", mutates_args=())
def flip_pad(x: Tensor, before: int, after: int) -> Tensor:
    return F.pad(x.flip(-1), (before, after))


# %% flip_pad_operator: not_an_operator
def flip_pad(x: Tensor, before: int, after: int) -> Tensor:
    return torch.from_numpy(numpy_flip_pad(x.numpy(force=True), before, after).copy()).to(x.device)


# %% flip_pad_operator: write_declared
@custom_op("course::flip_pad", mutates_args=["x"])
def flip_pad(x: Tensor, before: int, after: int) -> Tensor:
    return torch.from_numpy(numpy_flip_pad(x.numpy(force=True), before, after).copy()).to(x.device)


# %% flip_pad_operator: ends_swapped
@custom_op("course::flip_pad", mutates_args=())
def flip_pad(x: Tensor, before: int, after: int) -> Tensor:
    return torch.from_numpy(numpy_flip_pad(x.numpy(force=True), after, before).copy()).to(x.device)


# %% flip_pad_operator: wrong_dtype
@custom_op("course::flip_pad", mutates_args=())
def flip_pad(x: Tensor, before: int, after: int) -> Tensor:
    return torch.Tensor(numpy_flip_pad(x.numpy(force=True), before, after).copy()).to(x.device)


# %% flip_pad_operator: cpu_only
@custom_op("course::flip_pad", mutates_args=(), device_types="cpu")
def flip_pad(x: Tensor, before: int, after: int) -> Tensor:
    return torch.from_numpy(numpy_flip_pad(x.numpy(force=True), before, after).copy()).to(x.device)


# %% flip_pad_operator: raised
@custom_op("course::flip_pad", mutates_args=())
def flip_pad(x: Tensor, before: float, after: float) -> Tensor:
    return torch.from_numpy(numpy_flip_pad(x.numpy(force=True), before, after).copy()).to(x.device)


# %% flip_pad_operator: operator_replaced
@custom_op("course::flip_pad", mutates_args=())
def flip_pad(x: Tensor, before: int, after: int) -> Tensor:
    return torch.from_numpy(numpy_flip_pad(x.numpy(force=True), before, after).copy()).to(x.device)


other = custom_op("course::flip_pad", repeat_kernel, mutates_args=())


# %% flip_fill_formula: passed
flip_fill = custom_op("course::flip_fill", flip_fill_kernel, mutates_args=())


def setup(ctx, inputs, output):
    x, ctx.before, ctx.after, fill = inputs
    ctx.length = x.shape[-1]


def backward(ctx, g):
    middle = g.narrow(-1, ctx.before, ctx.length)
    return middle.flip(-1), None, None, g.sum() - middle.sum()


torch.library.register_autograd("course::flip_fill", backward, setup_context=setup)


# %% flip_fill_formula: passed
flip_fill = custom_op("course::flip_fill", flip_fill_kernel, mutates_args=())


def setup(ctx, inputs, output):
    x, ctx.before, ctx.after, fill = inputs
    ctx.length = x.shape[-1]


def backward(ctx, g):
    grad_x = F.pad(g.flip(-1), (-ctx.after, -ctx.before))
    return grad_x, None, None, g.sum() - grad_x.sum()


flip_fill.register_autograd(backward, setup_context=setup)


# %% flip_fill_formula: passed
flip_fill = custom_op("course::flip_fill", flip_fill_kernel, mutates_args=())


def setup(ctx, inputs, output):
    x, ctx.before, ctx.after, _ = inputs
    ctx.save_for_backward(x)


def backward(ctx, g):
    (x,) = ctx.saved_tensors
    start, middle, end = g.split([ctx.before, x.shape[-1], ctx.after], -1)
    grad_x = middle.flip([-1]) if ctx.needs_input_grad[0] else None
    grad_fill = torch.cat([start, end], -1).sum() if ctx.needs_input_grad[3] else None
    return grad_x, None, None, grad_fill


flip_fill.register_autograd(backward, setup_context=setup)


# %% flip_fill_formula: not_flipped
flip_fill = custom_op("course::flip_fill", flip_fill_kernel, mutates_args=())


def setup(ctx, inputs, output):
    x, ctx.before, ctx.after, fill = inputs
    ctx.length = x.shape[-1]


def backward(ctx, g):
    middle = g.narrow(-1, ctx.before, ctx.length)
    return middle, None, None, g.sum() - middle.sum()


flip_fill.register_autograd(backward, setup_context=setup)


# %% flip_fill_formula: ends_swapped
flip_fill = custom_op("course::flip_fill", flip_fill_kernel, mutates_args=())


def setup(ctx, inputs, output):
    x, ctx.before, ctx.after, fill = inputs
    ctx.length = x.shape[-1]


def backward(ctx, g):
    middle = g.narrow(-1, ctx.before, ctx.length)
    return g.flip(-1).narrow(-1, ctx.before, ctx.length), None, None, g.sum() - middle.sum()


flip_fill.register_autograd(backward, setup_context=setup)


# %% flip_fill_formula: missing_slot
flip_fill = custom_op("course::flip_fill", flip_fill_kernel, mutates_args=())


def setup(ctx, inputs, output):
    x, ctx.before, ctx.after, fill = inputs
    ctx.length = x.shape[-1]


def backward(ctx, g):
    middle = g.narrow(-1, ctx.before, ctx.length)
    return middle.flip(-1), g.sum() - middle.sum()


flip_fill.register_autograd(backward, setup_context=setup)


# %% flip_fill_formula: extra_slot
flip_fill = custom_op("course::flip_fill", flip_fill_kernel, mutates_args=())


def setup(ctx, inputs, output):
    x, ctx.before, ctx.after, fill = inputs
    ctx.length = x.shape[-1]


def backward(ctx, g):
    middle = g.narrow(-1, ctx.before, ctx.length)
    return middle.flip(-1), None, None, g.sum() - middle.sum(), None


flip_fill.register_autograd(backward, setup_context=setup)


# %% flip_fill_formula: swapped
flip_fill = custom_op("course::flip_fill", flip_fill_kernel, mutates_args=())


def setup(ctx, inputs, output):
    x, ctx.before, ctx.after, fill = inputs
    ctx.length = x.shape[-1]


def backward(ctx, g):
    middle = g.narrow(-1, ctx.before, ctx.length)
    return middle.flip(-1), g.sum() - middle.sum(), None, None


flip_fill.register_autograd(backward, setup_context=setup)


# %% flip_fill_formula: gradient_is_none
flip_fill = custom_op("course::flip_fill", flip_fill_kernel, mutates_args=())


def setup(ctx, inputs, output):
    x, ctx.before, ctx.after, fill = inputs
    ctx.length = x.shape[-1]


def backward(ctx, g):
    middle = g.narrow(-1, ctx.before, ctx.length)
    return middle.flip(-1), None, None, None


flip_fill.register_autograd(backward, setup_context=setup)


# %% flip_fill_formula: wrong_border
flip_fill = custom_op("course::flip_fill", flip_fill_kernel, mutates_args=())


def setup(ctx, inputs, output):
    x, ctx.before, ctx.after, fill = inputs
    ctx.length = x.shape[-1]


def backward(ctx, g):
    middle = g.narrow(-1, ctx.before, ctx.length)
    return middle.flip(-1), None, None, g.sum()


flip_fill.register_autograd(backward, setup_context=setup)


# %% flip_fill_formula: wrong_border
flip_fill = custom_op("course::flip_fill", flip_fill_kernel, mutates_args=())


def setup(ctx, inputs, output):
    x, ctx.before, ctx.after, fill = inputs
    ctx.length = x.shape[-1]


def backward(ctx, g):
    middle = g.narrow(-1, ctx.before, ctx.length)
    return middle.flip(-1), None, None, g[..., : ctx.before].sum()


flip_fill.register_autograd(backward, setup_context=setup)


# %% flip_fill_formula: wrong_border
flip_fill = custom_op("course::flip_fill", flip_fill_kernel, mutates_args=())


def setup(ctx, inputs, output):
    x, ctx.before, ctx.after, fill = inputs
    ctx.length = x.shape[-1]


def backward(ctx, g):
    middle = g.narrow(-1, ctx.before, ctx.length)
    return middle.flip(-1), None, None, g[..., : ctx.before].sum() + g[..., -ctx.after :].sum()


flip_fill.register_autograd(backward, setup_context=setup)


# %% flip_fill_formula: empty_gradient
flip_fill = custom_op("course::flip_fill", flip_fill_kernel, mutates_args=())


def setup(ctx, inputs, output):
    x, ctx.before, ctx.after, fill = inputs
    ctx.length = x.shape[-1]


def backward(ctx, g):
    middle = g[..., ctx.before : -ctx.after]
    return middle.flip(-1), None, None, g.sum() - middle.sum()


flip_fill.register_autograd(backward, setup_context=setup)


# %% flip_fill_formula: padded_shape
flip_fill = custom_op("course::flip_fill", flip_fill_kernel, mutates_args=())


def setup(ctx, inputs, output):
    x, ctx.before, ctx.after, fill = inputs
    ctx.length = x.shape[-1]


def backward(ctx, g):
    middle = g.narrow(-1, ctx.before, ctx.length)
    return g.flip(-1), None, None, g.sum() - middle.sum()


flip_fill.register_autograd(backward, setup_context=setup)


# %% flip_fill_formula: gradient_summed
flip_fill = custom_op("course::flip_fill", flip_fill_kernel, mutates_args=())


def setup(ctx, inputs, output):
    x, ctx.before, ctx.after, fill = inputs
    ctx.length = x.shape[-1]


def backward(ctx, g):
    middle = g.narrow(-1, ctx.before, ctx.length)
    return (
        middle.flip(-1),
        None,
        None,
        torch.cat([g[..., : ctx.before], g[..., ctx.before + ctx.length :]], -1),
    )


flip_fill.register_autograd(backward, setup_context=setup)


# %% flip_fill_formula: setup_names
flip_fill = custom_op("course::flip_fill", flip_fill_kernel, mutates_args=())


def setup(ctx, inputs, outputs):
    x, ctx.before, ctx.after, fill = inputs
    ctx.length = x.shape[-1]


def backward(ctx, g):
    middle = g.narrow(-1, ctx.before, ctx.length)
    return middle.flip(-1), None, None, g.sum() - middle.sum()


flip_fill.register_autograd(backward, setup_context=setup)


# %% flip_fill_formula: setup_not_registered
flip_fill = custom_op("course::flip_fill", flip_fill_kernel, mutates_args=())


def setup(ctx, inputs, output):
    x, ctx.before, ctx.after, fill = inputs
    ctx.length = x.shape[-1]


def backward(ctx, g):
    middle = g.narrow(-1, ctx.before, ctx.length)
    return middle.flip(-1), None, None, g.sum() - middle.sum()


flip_fill.register_autograd(backward)


# %% flip_fill_formula: no_formula
flip_fill = custom_op("course::flip_fill", flip_fill_kernel, mutates_args=())


def setup(ctx, inputs, output):
    x, ctx.before, ctx.after, fill = inputs
    ctx.length = x.shape[-1]


def backward(ctx, g):
    middle = g.narrow(-1, ctx.before, ctx.length)
    return middle.flip(-1), None, None, g.sum() - middle.sum()


# %% flip_fill_formula: local_of_forward
flip_fill = custom_op("course::flip_fill", flip_fill_kernel, mutates_args=())


def setup(ctx, inputs, output):
    x, ctx.before, ctx.after, fill = inputs
    ctx.length = x.shape[-1]


def backward(ctx, g):
    middle = g.narrow(-1, before, ctx.length)
    return middle.flip(-1), None, None, g.sum() - middle.sum()


flip_fill.register_autograd(backward, setup_context=setup)


# %% flip_fill_formula: tensor_on_ctx
flip_fill = custom_op("course::flip_fill", flip_fill_kernel, mutates_args=())


def setup(ctx, inputs, output):
    ctx.x, ctx.before, ctx.after, _ = inputs


def backward(ctx, g):
    middle = g.narrow(-1, ctx.before, ctx.x.shape[-1])
    return middle.flip(-1), None, None, g.sum() - middle.sum()


flip_fill.register_autograd(backward, setup_context=setup)


# %% flip_fill_formula: wrong_places
flip_fill = custom_op("course::flip_fill", flip_fill_kernel, mutates_args=())


def setup(ctx, inputs, output):
    x, ctx.before, ctx.after, fill = inputs
    ctx.length = x.shape[-1]


def backward(ctx, g):
    middle = g.narrow(-1, ctx.before, ctx.length)
    return middle.flip(0), None, None, g.sum() - middle.sum()


flip_fill.register_autograd(backward, setup_context=setup)


# %% flip_fill_formula: wrong_device
flip_fill = custom_op("course::flip_fill", flip_fill_kernel, mutates_args=())


def setup(ctx, inputs, output):
    x, ctx.before, ctx.after, fill = inputs
    ctx.length = x.shape[-1]


def backward(ctx, g):
    middle = g.narrow(-1, ctx.before, ctx.length)
    grad_x = torch.zeros(middle.shape, dtype=g.dtype) + middle.flip(-1)
    return grad_x, None, None, g.sum() - middle.sum()


flip_fill.register_autograd(backward, setup_context=setup)


# %% to_blocks_fake: passed
to_blocks = custom_op("course::to_blocks", to_blocks_kernel, mutates_args=())


@torch.library.register_fake("course::to_blocks")
def _(x, size):
    n = -(-x.shape[-1] // size)
    return torch.empty((*x.shape[:-1], n, size), dtype=x.dtype, device=x.device), torch.zeros(
        n, size, device=x.device
    ).bool()


# %% to_blocks_fake: passed
to_blocks = custom_op("course::to_blocks", to_blocks_kernel, mutates_args=())


@to_blocks.register_fake
def _(x, size):
    blocks = F.pad(x, (0, -x.size(-1) % size)).contiguous().unflatten(-1, (-1, size)).clone()
    return blocks, x.new_ones(blocks.shape[-2:], dtype=torch.bool)


# %% to_blocks_fake: passed
to_blocks = custom_op("course::to_blocks", to_blocks_kernel, mutates_args=())


@to_blocks.register_fake
def _(x, size):
    n = int(np.ceil(x.shape[-1] / size))
    return x.new_empty(*x.shape[:-1], n, size), x.new_empty(n, size, dtype=torch.bool)


# %% to_blocks_fake: fake_shape
to_blocks = custom_op("course::to_blocks", to_blocks_kernel, mutates_args=())


@to_blocks.register_fake
def _(x, size):
    n = x.shape[-1] // size
    return x.new_empty(*x.shape[:-1], n, size), x.new_empty(n, size, dtype=torch.bool)


# %% to_blocks_fake: fake_shape
to_blocks = custom_op("course::to_blocks", to_blocks_kernel, mutates_args=())


@to_blocks.register_fake
def _(x, size):
    n = x.shape[-1] // size + 1
    return x.new_empty(*x.shape[:-1], n, size), x.new_empty(n, size, dtype=torch.bool)


# %% to_blocks_fake: fake_shape
to_blocks = custom_op("course::to_blocks", to_blocks_kernel, mutates_args=())


@to_blocks.register_fake
def _(x, size):
    n = -(-x.shape[-1] // size)
    blocks = x.new_empty(*x.shape[:-1], n, size)
    return blocks, torch.empty_like(blocks, dtype=torch.bool)


# %% to_blocks_fake: fake_dtype
to_blocks = custom_op("course::to_blocks", to_blocks_kernel, mutates_args=())


@to_blocks.register_fake
def _(x, size):
    n = -(-x.shape[-1] // size)
    return x.new_empty(*x.shape[:-1], n, size), x.new_empty(n, size)


# %% to_blocks_fake: fake_dtype
to_blocks = custom_op("course::to_blocks", to_blocks_kernel, mutates_args=())


@to_blocks.register_fake
def _(x, size):
    n = -(-x.shape[-1] // size)
    return torch.empty(*x.shape[:-1], n, size, device=x.device), x.new_empty(n, size, dtype=torch.bool)


# %% to_blocks_fake: wrong_device
to_blocks = custom_op("course::to_blocks", to_blocks_kernel, mutates_args=())


@to_blocks.register_fake
def _(x, size):
    n = -(-x.shape[-1] // size)
    return x.new_empty(*x.shape[:-1], n, size), torch.empty(n, size, dtype=torch.bool)


# %% to_blocks_fake: fake_device
to_blocks = custom_op("course::to_blocks", to_blocks_kernel, mutates_args=())


@to_blocks.register_fake
def _(x, size):
    n = -(-x.shape[-1] // size)
    return x.new_empty(*x.shape[:-1], n, size), torch.empty(n, size, dtype=torch.bool, device="meta")


# %% to_blocks_fake: fake_strides
to_blocks = custom_op("course::to_blocks", to_blocks_kernel, mutates_args=())


@to_blocks.register_fake
def _(x, size):
    n = -(-x.shape[-1] // size)
    return x.new_empty(*x.shape[:-1], size, n).mT, x.new_empty(n, size, dtype=torch.bool)


# %% to_blocks_fake: fake_reads_values
to_blocks = custom_op("course::to_blocks", to_blocks_kernel, mutates_args=())


@to_blocks.register_fake
def _(x, size):
    return to_blocks_kernel(x, size)


# %% to_blocks_fake: fake_count
to_blocks = custom_op("course::to_blocks", to_blocks_kernel, mutates_args=())


@to_blocks.register_fake
def _(x, size):
    n = -(-x.shape[-1] // size)
    return x.new_empty(*x.shape[:-1], n, size)


# %% to_blocks_fake: fake_count
to_blocks = custom_op("course::to_blocks", to_blocks_kernel, mutates_args=())


@to_blocks.register_fake
def _(x, size):
    n = -(-x.shape[-1] // size)
    blocks, mask = x.new_empty(*x.shape[:-1], n, size), x.new_empty(n, size, dtype=torch.bool)


# %% to_blocks_fake: fake_count
to_blocks = custom_op("course::to_blocks", to_blocks_kernel, mutates_args=())
to_blocks.register_fake(lambda x, size: (x.new_empty(*x.shape[:-1], -(-x.shape[-1] // size), size),))


# %% to_blocks_fake: no_fake
to_blocks = custom_op("course::to_blocks", to_blocks_kernel, mutates_args=())


def _(x, size):
    n = -(-x.shape[-1] // size)
    return x.new_empty(*x.shape[:-1], n, size), x.new_empty(n, size, dtype=torch.bool)


# %% take_rows_traced: passed
take_rows = custom_op("course::take_rows", take_rows_kernel, mutates_args=())
take_rows.register_fake(take_rows_fake)


@custom_op("course::take_rows_backward", mutates_args=())
def scatter(g: Tensor, index: Tensor, n: int) -> Tensor:
    return torch.from_numpy(numpy_add_rows(g.numpy(force=True), index.numpy(force=True), n)).to(g.device)


def setup(ctx, inputs, output):
    ctx.save_for_backward(inputs[1])
    ctx.n = len(inputs[0])


scatter.register_fake(lambda g, index, n: g.new_empty(n, g.shape[1]))
scatter.register_autograd(lambda ctx, v: (v[ctx.saved_tensors[0]], None, None), setup_context=setup)
take_rows.register_autograd(lambda ctx, g: (scatter(g, *ctx.saved_tensors, ctx.n), None), setup_context=setup)


# %% take_rows_traced: passed
take_rows = custom_op("course::take_rows", take_rows_kernel, mutates_args=())
take_rows.register_fake(take_rows_fake)


def scatter_kernel(table: Tensor, index: Tensor, g: Tensor) -> Tensor:
    return g.new_tensor(numpy_add_rows(g.detach().cpu().numpy(), index.cpu().numpy(), len(table)))


def setup(ctx, inputs, output):
    ctx.save_for_backward(*inputs[:2])


def backward(ctx, g):
    return torch.ops.course.scatter(*ctx.saved_tensors, g), None


def second_backward(ctx, v):
    return None, None, take_rows(v, ctx.saved_tensors[1])


scatter = custom_op("course::scatter", scatter_kernel, mutates_args=())
torch.library.register_fake(scatter, lambda table, index, g: g.new_empty(table.shape))
torch.library.register_autograd(scatter, second_backward, setup_context=setup)
torch.library.register_autograd(take_rows, backward, setup_context=setup)


# %% take_rows_traced: passed
take_rows = custom_op("course::take_rows", take_rows_kernel, mutates_args=())
take_rows.register_fake(take_rows_fake)


@custom_op("course::scatter", mutates_args=())
def scatter(g: Tensor, index: Tensor, *, n: int) -> Tensor:
    return torch.as_tensor(numpy_add_rows(g.numpy(force=True), index.numpy(force=True), n), device=g.device)


scatter.register_fake(lambda g, index, *, n: g.new_zeros((n, *g.shape[1:])))


class Scatter(Function):
    @staticmethod
    def forward(ctx, g, index, n):
        ctx.save_for_backward(index)
        return scatter(g, index, n=n)

    @staticmethod
    def backward(ctx, v):
        return take_rows(v, *ctx.saved_tensors), None, None


def backward(ctx, g):
    table, index = ctx.saved_tensors
    return Scatter.apply(g.contiguous(), index, table.size(0)), None


take_rows.register_autograd(
    backward, setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs)
)


# %% take_rows_traced: no_fake
take_rows = custom_op("course::take_rows", take_rows_kernel, mutates_args=())
take_rows.register_fake(take_rows_fake)


@custom_op("course::take_rows_backward", mutates_args=())
def scatter(g: Tensor, index: Tensor, n: int) -> Tensor:
    return torch.from_numpy(numpy_add_rows(g.numpy(force=True), index.numpy(force=True), n)).to(g.device)


def setup(ctx, inputs, output):
    ctx.save_for_backward(inputs[1])
    ctx.n = len(inputs[0])


scatter.register_autograd(lambda ctx, v: (v[ctx.saved_tensors[0]], None, None), setup_context=setup)
take_rows.register_autograd(lambda ctx, g: (scatter(g, *ctx.saved_tensors, ctx.n), None), setup_context=setup)


# %% take_rows_traced: no_formula
take_rows = custom_op("course::take_rows", take_rows_kernel, mutates_args=())
take_rows.register_fake(take_rows_fake)


@custom_op("course::take_rows_backward", mutates_args=())
def scatter(g: Tensor, index: Tensor, n: int) -> Tensor:
    return torch.from_numpy(numpy_add_rows(g.numpy(force=True), index.numpy(force=True), n)).to(g.device)


def setup(ctx, inputs, output):
    ctx.save_for_backward(inputs[1])
    ctx.n = len(inputs[0])


scatter.register_fake(lambda g, index, n: g.new_empty(n, g.shape[1]))
take_rows.register_autograd(lambda ctx, g: (scatter(g, *ctx.saved_tensors, ctx.n), None), setup_context=setup)


# %% take_rows_traced: fake_shape
take_rows = custom_op("course::take_rows", take_rows_kernel, mutates_args=())
take_rows.register_fake(take_rows_fake)


@custom_op("course::take_rows_backward", mutates_args=())
def scatter(g: Tensor, index: Tensor, n: int) -> Tensor:
    return torch.from_numpy(numpy_add_rows(g.numpy(force=True), index.numpy(force=True), n)).to(g.device)


def setup(ctx, inputs, output):
    ctx.save_for_backward(inputs[1])
    ctx.n = len(inputs[0])


scatter.register_fake(lambda g, index, n: torch.empty_like(g))
scatter.register_autograd(lambda ctx, v: (v[ctx.saved_tensors[0]], None, None), setup_context=setup)
take_rows.register_autograd(lambda ctx, g: (scatter(g, *ctx.saved_tensors, ctx.n), None), setup_context=setup)


# %% take_rows_traced: fake_dtype
take_rows = custom_op("course::take_rows", take_rows_kernel, mutates_args=())
take_rows.register_fake(take_rows_fake)


@custom_op("course::take_rows_backward", mutates_args=())
def scatter(g: Tensor, index: Tensor, n: int) -> Tensor:
    return torch.from_numpy(numpy_add_rows(g.numpy(force=True), index.numpy(force=True), n)).to(g.device)


def setup(ctx, inputs, output):
    ctx.save_for_backward(inputs[1])
    ctx.n = len(inputs[0])


scatter.register_fake(lambda g, index, n: torch.empty(n, g.shape[1], device=g.device))
scatter.register_autograd(lambda ctx, v: (v[ctx.saved_tensors[0]], None, None), setup_context=setup)
take_rows.register_autograd(lambda ctx, g: (scatter(g, *ctx.saved_tensors, ctx.n), None), setup_context=setup)


# %% take_rows_traced: gradient_count
take_rows = custom_op("course::take_rows", take_rows_kernel, mutates_args=())
take_rows.register_fake(take_rows_fake)


@custom_op("course::take_rows_backward", mutates_args=())
def scatter(g: Tensor, index: Tensor, n: int) -> Tensor:
    return torch.from_numpy(numpy_add_rows(g.numpy(force=True), index.numpy(force=True), n)).to(g.device)


def setup(ctx, inputs, output):
    ctx.save_for_backward(inputs[1])
    ctx.n = len(inputs[0])


scatter.register_fake(lambda g, index, n: g.new_empty(n, g.shape[1]))
scatter.register_autograd(lambda ctx, v: (v[ctx.saved_tensors[0]], None), setup_context=setup)
take_rows.register_autograd(lambda ctx, g: (scatter(g, *ctx.saved_tensors, ctx.n), None), setup_context=setup)


# %% take_rows_traced: wrong_second_derivative
take_rows = custom_op("course::take_rows", take_rows_kernel, mutates_args=())
take_rows.register_fake(take_rows_fake)


@custom_op("course::take_rows_backward", mutates_args=())
def scatter(g: Tensor, index: Tensor, n: int) -> Tensor:
    return torch.from_numpy(numpy_add_rows(g.numpy(force=True), index.numpy(force=True), n)).to(g.device)


def setup(ctx, inputs, output):
    ctx.save_for_backward(inputs[1])
    ctx.n = len(inputs[0])


scatter.register_fake(lambda g, index, n: g.new_empty(n, g.shape[1]))
scatter.register_autograd(lambda ctx, v: (None, None, None), setup_context=setup)
take_rows.register_autograd(lambda ctx, g: (scatter(g, *ctx.saved_tensors, ctx.n), None), setup_context=setup)


# %% take_rows_traced: backward_not_recorded
take_rows = custom_op("course::take_rows", take_rows_kernel, mutates_args=())
take_rows.register_fake(take_rows_fake)


@custom_op("course::take_rows_backward", mutates_args=())
def scatter(g: Tensor, index: Tensor, n: int) -> Tensor:
    return torch.from_numpy(numpy_add_rows(g.numpy(force=True), index.numpy(force=True), n)).to(g.device)


def setup(ctx, inputs, output):
    ctx.save_for_backward(inputs[1])
    ctx.n = len(inputs[0])


scatter.register_fake(lambda g, index, n: g.new_empty(n, g.shape[1]))
scatter.register_autograd(lambda ctx, v: (v[ctx.saved_tensors[0]], None, None), setup_context=setup)
take_rows.register_autograd(
    lambda ctx, g: (scatter(g.detach(), *ctx.saved_tensors, ctx.n), None), setup_context=setup
)


# %% take_rows_traced: wrong_device
take_rows = custom_op("course::take_rows", take_rows_kernel, mutates_args=())
take_rows.register_fake(take_rows_fake)


@custom_op("course::take_rows_backward", mutates_args=())
def scatter(g: Tensor, index: Tensor, n: int) -> Tensor:
    return torch.from_numpy(numpy_add_rows(g.numpy(force=True), index.numpy(force=True), n))


def setup(ctx, inputs, output):
    ctx.save_for_backward(inputs[1])
    ctx.n = len(inputs[0])


scatter.register_fake(lambda g, index, n: g.new_empty(n, g.shape[1]))
scatter.register_autograd(lambda ctx, v: (v[ctx.saved_tensors[0]], None, None), setup_context=setup)
take_rows.register_autograd(lambda ctx, g: (scatter(g, *ctx.saved_tensors, ctx.n), None), setup_context=setup)


# %% take_rows_traced: routine_not_used
take_rows = custom_op("course::take_rows", take_rows_kernel, mutates_args=())
take_rows.register_fake(take_rows_fake)


@custom_op("course::take_rows_backward", mutates_args=())
def scatter(g: Tensor, index: Tensor, n: int) -> Tensor:
    return torch.from_numpy(numpy_add_rows(g.numpy(force=True), index.numpy(force=True), n)).to(g.device)


def setup(ctx, inputs, output):
    ctx.save_for_backward(inputs[1])
    ctx.n = len(inputs[0])


scatter.register_fake(lambda g, index, n: g.new_empty(n, g.shape[1]))
scatter.register_autograd(lambda ctx, v: (v[ctx.saved_tensors[0]], None, None), setup_context=setup)
take_rows.register_autograd(
    lambda ctx, g: (g.new_zeros(ctx.n, g.shape[1]).index_add(0, *ctx.saved_tensors, g), None),
    setup_context=setup,
)


# %% take_rows_traced: reads_values
take_rows = custom_op("course::take_rows", take_rows_kernel, mutates_args=())
take_rows.register_fake(take_rows_fake)


def scatter(g: Tensor, index: Tensor, n: int) -> Tensor:
    return torch.from_numpy(numpy_add_rows(g.numpy(force=True), index.numpy(force=True), n)).to(g.device)


def setup(ctx, inputs, output):
    ctx.save_for_backward(inputs[1])
    ctx.n = len(inputs[0])


take_rows.register_autograd(lambda ctx, g: (scatter(g, *ctx.saved_tensors, ctx.n), None), setup_context=setup)


# %% take_rows_traced: reads_values
take_rows = custom_op("course::take_rows", take_rows_kernel, mutates_args=())
take_rows.register_fake(take_rows_fake)


@torch.compiler.disable
def scatter(g: Tensor, index: Tensor, n: int) -> Tensor:
    return torch.from_numpy(numpy_add_rows(g.numpy(force=True), index.numpy(force=True), n)).to(g.device)


def setup(ctx, inputs, output):
    ctx.save_for_backward(inputs[1])
    ctx.n = len(inputs[0])


take_rows.register_autograd(lambda ctx, g: (scatter(g, *ctx.saved_tensors, ctx.n), None), setup_context=setup)


# %% track_writes_declared: passed
track = custom_op("course::track", track_kernel, mutates_args={"counts", "mean", "peak"})


# %% track_writes_declared: passed
@custom_op("course::track", mutates_args=("peak", "mean", "counts"))
def track(x: Tensor, scale: Tensor, mean: Tensor, peak: Tensor, limit: Tensor, counts: Tensor) -> None:
    track_kernel(x, scale, mean, peak, limit, counts)


# %% track_writes_declared: write_not_declared
track = custom_op("course::track", track_kernel, mutates_args=["mean", "peak"], device_types="cpu")


# %% track_writes_declared: write_not_declared
track = custom_op("course::track", track_kernel, mutates_args=["mean", "counts"], device_types="cpu")


# %% track_writes_declared: write_declared
track = custom_op(
    "course::track", track_kernel, mutates_args=["x", "mean", "peak", "counts"], device_types="cpu"
)


# %% track_writes_declared: write_declared
track = custom_op(
    "course::track", track_kernel, mutates_args=["mean", "peak", "limit", "counts"], device_types="cpu"
)


# %% track_writes_declared: write_declared
track = custom_op("course::track", track_kernel, mutates_args="unknown", device_types="cpu")


# %% track_writes_declared: kernel_changed
@custom_op("course::track", mutates_args=["mean"])
def track(x: Tensor, scale: Tensor, mean: Tensor, peak: Tensor, limit: Tensor, counts: Tensor) -> None:
    track_kernel(x, scale, mean, peak.clone(), limit, counts.clone())


# %% track_writes_declared: write_not_declared
@custom_op("course::track", mutates_args=["mean"])
def track(x: Tensor, scale: Tensor, mean: Tensor, peak: Tensor, limit: Tensor, counts: Tensor) -> None:
    track_kernel(x, scale, mean, peak, limit, counts)
    torch.autograd.graph.increment_version([peak, counts])


# %% track_writes_declared: not_an_operator
track = track_kernel


# %% row_median_repair: passed
@custom_op("course::row_median", mutates_args=())
def row_median(x: Tensor) -> Tensor:
    return torch.from_numpy(numpy_median(x.clone().numpy(force=True))).to(x.device)


def setup(ctx, inputs, output):
    ctx.save_for_backward(inputs[0], output)


def backward(ctx, g):
    x, y = ctx.saved_tensors
    return g[:, None] * (x == y[:, None])


row_median.register_autograd(backward, setup_context=setup)


# %% row_median_repair: passed
@custom_op("course::row_median", mutates_args=())
def row_median(x: Tensor) -> Tensor:
    return torch.from_numpy(numpy_median(np.array(x.detach().cpu().numpy()))).to(x.device)


def setup(ctx, inputs, output):
    ctx.save_for_backward(inputs[0].argsort(1))


def backward(ctx, g):
    (order,) = ctx.saved_tensors
    return g.new_zeros(order.shape).scatter(1, order[:, order.shape[1] // 2, None], g[:, None])


row_median.register_autograd(backward, setup_context=setup)


# %% row_median_repair: hidden_write
@custom_op("course::row_median", mutates_args=())
def row_median(x: Tensor) -> Tensor:
    return torch.from_numpy(numpy_median(x.numpy(force=True))).to(x.device)


def setup(ctx, inputs, output):
    ctx.save_for_backward(inputs[0].clone(), output)


def backward(ctx, g):
    x, y = ctx.saved_tensors
    return g[:, None] * (x == y[:, None])


row_median.register_autograd(backward, setup_context=setup)


# %% row_median_repair: hidden_write
@custom_op("course::row_median", mutates_args=())
def row_median(x: Tensor) -> Tensor:
    return torch.from_numpy(numpy_median(x.detach().contiguous().cpu().numpy())).to(x.device)


def setup(ctx, inputs, output):
    ctx.save_for_backward(inputs[0], output)


def backward(ctx, g):
    x, y = ctx.saved_tensors
    return g[:, None] * (x == y[:, None])


row_median.register_autograd(backward, setup_context=setup)


# %% row_median_repair: hidden_write
@custom_op("course::row_median", mutates_args=())
def row_median(x: Tensor) -> Tensor:
    return torch.from_numpy(numpy_median(x.numpy(force=True)[:])).to(x.device)


def setup(ctx, inputs, output):
    ctx.save_for_backward(inputs[0], output)


def backward(ctx, g):
    x, y = ctx.saved_tensors
    return g[:, None] * (x == y[:, None])


row_median.register_autograd(backward, setup_context=setup)


# %% row_median_repair: hidden_write
@custom_op("course::row_median", mutates_args=())
def row_median(x: Tensor) -> Tensor:
    array = x.numpy(force=True)
    before = array.copy()
    y = numpy_median(array)
    array[:] = before
    return torch.from_numpy(y).to(x.device)


def setup(ctx, inputs, output):
    ctx.save_for_backward(inputs[0], output)


def backward(ctx, g):
    x, y = ctx.saved_tensors
    return g[:, None] * (x == y[:, None])


row_median.register_autograd(backward, setup_context=setup)


# %% row_median_repair: routine_replaced
def numpy_median(array):
    return np.median(array, axis=1)


@custom_op("course::row_median", mutates_args=())
def row_median(x: Tensor) -> Tensor:
    return torch.from_numpy(numpy_median(x.numpy(force=True))).to(x.device)


# %% row_median_repair: routine_not_used
@custom_op("course::row_median", mutates_args=())
def row_median(x: Tensor) -> Tensor:
    return x.median(1).values


def setup(ctx, inputs, output):
    ctx.save_for_backward(inputs[0], output)


def backward(ctx, g):
    x, y = ctx.saved_tensors
    return g[:, None] * (x == y[:, None])


row_median.register_autograd(backward, setup_context=setup)


# %% row_median_repair: not_an_operator
@custom_op("course::row_median", mutates_args=())
def row_median(x: Tensor) -> Tensor:
    return torch.from_numpy(numpy_median(x.numpy(force=True))).to(x.device)


def setup(ctx, inputs, output):
    ctx.save_for_backward(inputs[0], output)


def backward(ctx, g):
    x, y = ctx.saved_tensors
    return g[:, None] * (x == y[:, None])


row_median.register_autograd(backward, setup_context=setup)
inner = row_median


def row_median(x):
    return inner(x.clone())


# %% row_median_repair: wrong_device
@custom_op("course::row_median", mutates_args=())
def row_median(x: Tensor) -> Tensor:
    return torch.from_numpy(numpy_median(x.clone().numpy())).to(x.device)


def setup(ctx, inputs, output):
    ctx.save_for_backward(inputs[0], output)


def backward(ctx, g):
    x, y = ctx.saved_tensors
    return g[:, None] * (x == y[:, None])


row_median.register_autograd(backward, setup_context=setup)


# %% which_check_fails: passed
found_by = {
    "one copy is forgotten": "Gradcheck",
    "the gradient is passed on": "BOTH ",
    "the fake has the default dtype": "opcheck",
    "the backward uses NumPy": "opcheck",
    "the kernel tiles": "gradcheck",
    "both passes tile": "neither",
}


# %% which_check_fails: passed
found_by = dict(zip(six_bugs, "gradcheck both opcheck opcheck gradcheck neither".split()))


# %% which_check_fails: wrong_prediction
found_by = {
    "one copy is forgotten": "both",
    "the gradient is passed on": "both",
    "the fake has the default dtype": "opcheck",
    "the backward uses NumPy": "opcheck",
    "the kernel tiles": "gradcheck",
    "both passes tile": "neither",
}


# %% which_check_fails: wrong_prediction
found_by = {
    "one copy is forgotten": "gradcheck",
    "the gradient is passed on": "gradcheck",
    "the fake has the default dtype": "opcheck",
    "the backward uses NumPy": "neither",
    "the kernel tiles": "gradcheck",
    "both passes tile": "neither",
}


# %% which_check_fails: wrong_prediction
found_by = {
    "one copy is forgotten": "gradcheck",
    "the gradient is passed on": "both",
    "the fake has the default dtype": "opcheck",
    "the backward uses NumPy": "opcheck",
    "the kernel tiles": "gradcheck",
    "both passes tile": "gradcheck",
}


# %% which_check_fails: wrong_type
found_by = {
    "one copy is forgotten": "gradcheck",
    "the gradient is passed on": "both",
    "the fake has the default dtype": "opcheck",
    "the backward uses NumPy": "opcheck",
    "the kernel tiles": "gradcheck",
    "both passes tile": "none",
}


# %% roll_samples: passed
def roll_samples():
    return [(torch.randn(3, 4), 0), (torch.randn(3, 4, dtype=torch.float64, requires_grad=True).T, -1)]


# %% roll_samples: passed
def roll_samples():
    return [(torch.arange(6.0)[::2], 0), (torch.arange(20.0).double().view(2, 2, 5).requires_grad_(), 7)]


# %% roll_samples: bug_missed
def roll_samples():
    return [(torch.randn(3, 4, dtype=torch.float64, requires_grad=True), 1), (torch.randn(3, 4), 0)]


# %% roll_samples: bug_missed
def roll_samples():
    return [(torch.randn(3, 4, dtype=torch.float64, requires_grad=True), 2), (torch.randn(3, 4).T, 0)]


# %% roll_samples: bug_missed
def roll_samples():
    return [(torch.randn(3, 4, dtype=torch.float64, requires_grad=True), 1), (torch.randn(3, 4).T, 1)]


# %% roll_samples: bug_missed
def roll_samples():
    return [(torch.randn(3, 4, dtype=torch.float64, requires_grad=True), 0), (torch.randn(3, 4).T, 1)]


# %% roll_samples: bug_missed
def roll_samples():
    return [(torch.randn(3, 4, dtype=torch.float64, requires_grad=True)[0], 1), (torch.randn(3, 4).T, 0)]


# %% roll_samples: bug_missed
def roll_samples():
    return [
        (torch.randn(3, 4, dtype=torch.float64, requires_grad=True), 1),
        (torch.randn(3, 4, dtype=torch.float64, requires_grad=True).T, 0),
    ]


# %% roll_samples: bug_missed
def roll_samples():
    return [
        (torch.randn(3, 4, dtype=torch.float64, requires_grad=True).detach(), 1),
        (torch.randn(3, 4).T, 0),
    ]


# %% roll_samples: bug_missed
def roll_samples():
    return [(torch.ones(3, 4, dtype=torch.float64, requires_grad=True), 1), (torch.ones(3, 4).T, 0)]


# %% roll_samples: too_many_samples
def roll_samples():
    return [
        (torch.randn(3, 4, dtype=torch.float64, requires_grad=True), 1),
        (torch.randn(3, 4).T, 1),
        (torch.randn(3, 4), 0),
    ]


# %% roll_samples: bad_sample
def roll_samples():
    return [
        (torch.randn(3, 4, dtype=torch.float64, requires_grad=True), 1),
        (torch.arange(6).view(2, 3).T, 0),
    ]


# %% roll_samples: bad_sample
def roll_samples():
    return [
        (torch.randn(3, 4, dtype=torch.float64, requires_grad=True), 1),
        (torch.full((2, 3), float("nan")).T, 0),
    ]


# %% roll_samples: wrong_type
def roll_samples():
    return [torch.randn(3, 4, dtype=torch.float64, requires_grad=True), 1]


# %% refill_verdicts: passed
raises_in = {
    "x + w": "neither",
    "x[0] * w": "Both",
    "x.clone() * w": "compiled",
    "(x @ x) * w": "neither",
    "custom_copy(x) * w": "neither",
}


# %% refill_verdicts: passed
raises_in = dict.fromkeys(refill_functions, "neither") | {"x[0] * w": "both", "x.clone() * w": "compiled"}


# %% refill_verdicts: wrong_prediction
raises_in = {
    "x + w": "neither",
    "x[0] * w": "both",
    "x.clone() * w": "neither",
    "(x @ x) * w": "neither",
    "custom_copy(x) * w": "neither",
}


# %% refill_verdicts: wrong_prediction
raises_in = {
    "x + w": "neither",
    "x[0] * w": "both",
    "x.clone() * w": "compiled",
    "(x @ x) * w": "neither",
    "custom_copy(x) * w": "compiled",
}


# %% refill_verdicts: wrong_prediction
raises_in = {
    "x + w": "neither",
    "x[0] * w": "eager",
    "x.clone() * w": "compiled",
    "(x @ x) * w": "both",
    "custom_copy(x) * w": "neither",
}


# %% refill_verdicts: wrong_type
raises_in = {
    "x + w": False,
    "x[0] * w": "both",
    "x.clone() * w": "compiled",
    "(x @ x) * w": "neither",
    "custom_copy(x) * w": "neither",
}


# %% probe_losses_compiled: passed
def compile_losses(encoder, probe):
    encoder.compile(backend="aot_eager")
    probe.compile(backend="aot_eager")

    def losses(x, target, labels):
        features = encoder(x)
        return F.mse_loss(features, target), F.mse_loss(probe(features.detach()), labels)

    return losses


# %% probe_losses_compiled: passed
def compile_losses(encoder, probe):
    @torch.compile(backend="aot_eager", fullgraph=True)
    def first(x, target):
        features = encoder(x)
        return F.mse_loss(features, target), features.detach()

    @torch.compile(backend="aot_eager")
    def second(features, labels):
        return F.mse_loss(probe(features), labels)

    def losses(x, target, labels):
        loss, features = first(x, target)
        return loss, second(features, labels)

    return losses


# %% probe_losses_compiled: passed
def compile_losses(encoder, probe):
    @torch.compile(backend="aot_eager")
    def first(x, target):
        features = encoder(x)
        return F.mse_loss(features, target), features

    @torch.compile(backend="aot_eager")
    def second(features, labels):
        return F.mse_loss(probe(features.detach()), labels)

    def losses(x, target, labels):
        loss, features = first(x, target)
        return loss, second(features, labels)

    return losses


# %% probe_losses_compiled: not_compiled
def compile_losses(encoder, probe):
    def losses(x, target, labels):
        features = encoder(x)
        return F.mse_loss(features, target), F.mse_loss(probe(features.detach()), labels)

    return losses


# %% probe_losses_compiled: not_compiled
def compile_losses(encoder, probe):
    encoder.compile(backend="aot_eager")

    def losses(x, target, labels):
        features = encoder(x)
        return F.mse_loss(features, target), F.mse_loss(probe(features.detach()), labels)

    return losses


# %% probe_losses_compiled: not_compiled
def compile_losses(encoder, probe):
    torch.compile(encoder, backend="aot_eager")
    torch.compile(probe, backend="aot_eager")

    def losses(x, target, labels):
        features = encoder(x)
        return F.mse_loss(features, target), F.mse_loss(probe(features.detach()), labels)

    return losses


# %% probe_losses_compiled: other_backend
def compile_losses(encoder, probe):
    def losses(x, target, labels):
        features = encoder(x)
        return F.mse_loss(features, target), F.mse_loss(probe(features.detach()), labels)

    return torch.compile(losses, backend="eager")


# %% probe_losses_compiled: other_backend
def compile_losses(encoder, probe):
    encoder, probe = torch.compile(encoder), torch.compile(probe)

    def losses(x, target, labels):
        features = encoder(x)
        return F.mse_loss(features, target), F.mse_loss(probe(features.detach()), labels)

    return losses


# %% probe_losses_compiled: shared_node
def compile_losses(encoder, probe):
    encoder.compile(backend="aot_eager")
    probe.compile(backend="aot_eager")

    def losses(x, target, labels):
        features = encoder(x)
        return F.mse_loss(features, target), F.mse_loss(probe(features.detach()), labels)

    return torch.compile(losses, backend="aot_eager")


# %% probe_losses_compiled: shared_node
def compile_losses(encoder, probe):
    def losses(x, target, labels):
        features = encoder(x)
        return F.mse_loss(features, target), F.mse_loss(probe(features.detach()), labels)

    compiled = torch.compile(losses, backend="aot_eager")
    return lambda *batch: tuple(loss.clone() for loss in compiled(*batch))


# %% probe_losses_compiled: encoder_repeated
def compile_losses(encoder, probe):
    def losses(x, target, labels):
        features = encoder(x)
        return F.mse_loss(features, target), F.mse_loss(probe(features.detach()), labels)

    compiled = torch.compile(losses, backend="aot_eager")
    return lambda *batch: (compiled(*batch)[0], compiled(*batch)[1])


# %% probe_losses_compiled: passed
def compile_losses(encoder, probe):
    def losses(x, target, labels):
        features = encoder(x)
        encoder_loss = F.mse_loss(features, target)
        torch._dynamo.graph_break()
        return encoder_loss, F.mse_loss(probe(features.detach()), labels)

    return torch.compile(losses, backend="aot_eager")


# %% probe_losses_compiled: not_detached
def compile_losses(encoder, probe):
    encoder.compile(backend="aot_eager")
    probe.compile(backend="aot_eager")

    def losses(x, target, labels):
        features = encoder(x)
        return F.mse_loss(features, target), F.mse_loss(probe(features), labels)

    return losses


# %% to_blocks_fake: fake_shape
# Length // size + 1 gives an extra block for exact multiples.
to_blocks = custom_op("course::to_blocks", to_blocks_kernel, mutates_args=())


@to_blocks.register_fake
def to_blocks_fake(x, size):
    n = x.shape[-1] // size + 1
    return x.new_empty(*x.shape[:-1], n, size), x.new_empty(n, size, dtype=torch.bool)


# %% to_blocks_fake: wrong_device
# Mask has no device.
to_blocks = custom_op("course::to_blocks", to_blocks_kernel, mutates_args=())


@to_blocks.register_fake
def to_blocks_fake(x, size):
    n = -(-x.shape[-1] // size)
    return x.new_empty(*x.shape[:-1], n, size), torch.empty(n, size, dtype=torch.bool)


# %% track_writes_declared: write_not_declared
# Misses counts, written through a view only sometimes.
track = custom_op("course::track", track_kernel, mutates_args=["mean", "peak"], device_types="cpu")


# %% row_median_repair: hidden_write
# Clones in setup_context, after the kernel has already overwritten x.
@custom_op("course::row_median", mutates_args=())
def row_median(x: Tensor) -> Tensor:
    return torch.from_numpy(numpy_median(x.numpy(force=True))).to(x.device)


def row_median_setup(ctx, inputs, output):
    ctx.save_for_backward(inputs[0].clone(), output)


def row_median_backward(ctx, grad_y):
    x, y = ctx.saved_tensors
    return grad_y[:, None] * (x == y[:, None])


row_median.register_autograd(row_median_backward, setup_context=row_median_setup)


# %% probe_losses_compiled: shared_node
# Outer function is still compiled, merging both into one node.
def compile_losses(encoder, probe):
    enc = torch.compile(encoder, backend="aot_eager")
    pro = torch.compile(probe, backend="aot_eager")

    def losses(x, target, labels):
        features = enc(x)
        return F.mse_loss(features, target), F.mse_loss(pro(features.detach()), labels)

    return torch.compile(losses, backend="aot_eager")


# %% probe_losses_compiled: not_detached
# Forgot detach.
def compile_losses(encoder, probe):
    enc = torch.compile(encoder, backend="aot_eager")
    pro = torch.compile(probe, backend="aot_eager")

    def losses(x, target, labels):
        features = enc(x)
        return F.mse_loss(features, target), F.mse_loss(pro(features), labels)

    return losses


# %% flip_fill_formula: border_by_value
# Finds border by value equality with fill; wrong when x contains the fill value.
flip_fill = custom_op("course::flip_fill", flip_fill_kernel, mutates_args=())


def flip_fill_setup(ctx, inputs, output):
    x, ctx.before, ctx.after, fill = inputs
    ctx.n = x.shape[-1]
    ctx.save_for_backward(output, fill)


def flip_fill_backward(ctx, grad_y):
    y, fill = ctx.saved_tensors
    b, n = ctx.before, ctx.n
    return grad_y[..., b : b + n].flip(-1), None, None, (grad_y * (y == fill)).sum()


flip_fill.register_autograd(flip_fill_backward, setup_context=flip_fill_setup)


# %% take_rows_traced: tensor_on_ctx
# Index kept on ctx rather than saved.
take_rows = custom_op("course::take_rows", take_rows_kernel, mutates_args=())
take_rows.register_fake(take_rows_fake)


@custom_op("course::add_rows", mutates_args=())
def add_rows(rows: Tensor, index: Tensor, count: int) -> Tensor:
    total = numpy_add_rows(rows.numpy(force=True), index.numpy(force=True), count)
    return torch.from_numpy(total).to(rows.device)


add_rows.register_fake(lambda rows, index, count: rows.new_empty(count, rows.shape[1]))


def add_setup(ctx, inputs, output):
    ctx.index = inputs[1]


def add_backward(ctx, g):
    return take_rows(g, ctx.index), None, None


add_rows.register_autograd(add_backward, setup_context=add_setup)


def take_rows_setup(ctx, inputs, output):
    table, index = inputs
    ctx.save_for_backward(index)
    ctx.count = table.shape[0]


def take_rows_backward(ctx, grad_y):
    (index,) = ctx.saved_tensors
    return add_rows(grad_y, index, ctx.count), None


take_rows.register_autograd(take_rows_backward, setup_context=take_rows_setup)


# %% roll_samples: bad_sample
def roll_samples():
    return [(torch.randn(4, dtype=torch.float64).expand(3, 4).requires_grad_(), 5), (torch.ones(1), 0)]


# %% probe_losses_compiled: passed
def compile_losses(encoder, probe):
    def losses(x, target, labels):
        features = encoder(x)
        a = F.mse_loss(features, target)
        f = features.detach()
        torch._dynamo.graph_break()
        return a, F.mse_loss(probe(f), labels)

    return torch.compile(losses, backend="aot_eager")


# %% probe_losses_compiled: passed
def compile_losses(encoder, probe):
    enc = torch.compile(encoder, backend="aot_eager")
    second = torch.compile(lambda f, labels: F.mse_loss(probe(f.detach()), labels), backend="aot_eager")

    def run(x, target, labels):
        f = enc(x)
        return F.mse_loss(f, target), second(f, labels)

    return run


# %% roll_samples: bug_missed
# Rolls by half a row so direction is invisible.
def roll_samples():
    return [(torch.randn(3), 0), (torch.randn(4, 3, dtype=torch.float64).t().requires_grad_(), 2)]


# %% roll_samples: bug_missed
# Float64 sample has steps 0, so gradcheck never sees a real roll.
def roll_samples():
    return [
        (torch.randn(3, dtype=torch.float64, requires_grad=True), 0),
        (torch.randn(5, 3).t().requires_grad_(), 1),
    ]


# %% take_rows_traced: backward_not_recorded
# Grad_y.detach() passed to add_rows cuts double backward.
take_rows = custom_op("course::take_rows", take_rows_kernel, mutates_args=())
take_rows.register_fake(take_rows_fake)


@custom_op("course::add_rows", mutates_args=())
def add_rows(rows: Tensor, index: Tensor, count: int) -> Tensor:
    total = numpy_add_rows(rows.numpy(force=True), index.numpy(force=True), count)
    return torch.from_numpy(total).to(rows.device)


@add_rows.register_fake
def _(rows, index, count):
    return rows.new_empty(count, rows.shape[1])


def add_rows_setup(ctx, inputs, output):
    ctx.save_for_backward(inputs[1])


def add_rows_backward(ctx, g):
    (index,) = ctx.saved_tensors
    return take_rows(g, index), None, None


add_rows.register_autograd(add_rows_backward, setup_context=add_rows_setup)


def take_rows_setup(ctx, inputs, output):
    table, index = inputs
    ctx.save_for_backward(index)
    ctx.count = table.shape[0]


def take_rows_backward(ctx, grad_y):
    (index,) = ctx.saved_tensors
    return add_rows(grad_y.detach(), index, ctx.count), None


take_rows.register_autograd(take_rows_backward, setup_context=take_rows_setup)


# %% take_rows_traced: negative_index
take_rows = custom_op("course::take_rows", take_rows_kernel, mutates_args=())
take_rows.register_fake(take_rows_fake)


@custom_op("course::add_rows", mutates_args=())
def add_rows(rows: Tensor, index: Tensor, count: int) -> Tensor:
    total = numpy_add_rows(rows.numpy(force=True), index.numpy(force=True), count)
    return torch.from_numpy(total).to(rows.device)


@add_rows.register_fake
def _(rows, index, count):
    return rows.new_zeros((count, *rows.shape[1:]))


def add_rows_setup(ctx, inputs, output):
    ctx.save_for_backward(inputs[1])


def add_rows_backward(ctx, g):
    (index,) = ctx.saved_tensors
    return torch.index_select(g, 0, index), None, None


add_rows.register_autograd(add_rows_backward, setup_context=add_rows_setup)


def take_rows_setup(ctx, inputs, output):
    table, index = inputs
    ctx.save_for_backward(index)
    ctx.count = table.shape[0]


def take_rows_backward(ctx, grad_y):
    (index,) = ctx.saved_tensors
    return add_rows(grad_y, index, ctx.count), None


take_rows.register_autograd(take_rows_backward, setup_context=take_rows_setup)


# %% take_rows_traced: fake_reads_values
# Fake uses int(index.max())+1: reads values.
take_rows = custom_op("course::take_rows", take_rows_kernel, mutates_args=())
take_rows.register_fake(take_rows_fake)


@custom_op("course::add_rows", mutates_args=())
def add_rows(rows: Tensor, index: Tensor, count: int) -> Tensor:
    total = numpy_add_rows(rows.numpy(force=True), index.numpy(force=True), count)
    return torch.from_numpy(total).to(rows.device)


@add_rows.register_fake
def _(rows, index, count):
    return rows.new_empty(int(index.max()) + 1, rows.shape[1])


def add_rows_setup(ctx, inputs, output):
    ctx.save_for_backward(inputs[1])


def add_rows_backward(ctx, g):
    (index,) = ctx.saved_tensors
    return take_rows(g, index), None, None


add_rows.register_autograd(add_rows_backward, setup_context=add_rows_setup)


def take_rows_setup(ctx, inputs, output):
    table, index = inputs
    ctx.save_for_backward(index)
    ctx.count = table.shape[0]


def take_rows_backward(ctx, grad_y):
    (index,) = ctx.saved_tensors
    return add_rows(grad_y, index, ctx.count), None


take_rows.register_autograd(take_rows_backward, setup_context=take_rows_setup)
