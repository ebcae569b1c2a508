# %% gradient_penalty: gradient_not_recorded
def gradient_penalty(critic, weight, x):
    x = x.clone().requires_grad_()
    g = torch.autograd.grad(critic(weight, x).sum(), x)[0]
    return ((g.norm(dim=1) - 1) ** 2).mean()


# %% gradient_penalty: gradient_not_recorded
def gradient_penalty(critic, weight, x):
    x = x.clone().requires_grad_()
    g = torch.autograd.grad(critic(weight, x).sum(), x, retain_graph=True)[0]
    return ((g.norm(dim=1) - 1) ** 2).mean()


# %% gradient_penalty: input_modified
def gradient_penalty(critic, weight, x):
    x.requires_grad_()
    g = torch.autograd.grad(critic(weight, x).sum(), x, create_graph=True)[0]
    return ((g.norm(dim=1) - 1) ** 2).mean()


# %% gradient_penalty: rows_mixed
def gradient_penalty(critic, weight, x):
    x = x.clone().requires_grad_()
    g = torch.autograd.grad(critic(weight, x).mean(), x, create_graph=True)[0]
    return ((g.norm(dim=1) - 1) ** 2).mean()


# %% gradient_penalty: rows_mixed
def gradient_penalty(critic, weight, x):
    x = x.clone().requires_grad_()
    g = torch.autograd.grad(critic(weight, x).sum(), x, create_graph=True)[0]
    return (g.norm() - 1) ** 2


# %% gradient_penalty: not_tracked
def gradient_penalty(critic, weight, x):
    x = x.clone()
    g = torch.autograd.grad(critic(weight, x).sum(), x, create_graph=True)[0]
    return ((g.norm(dim=1) - 1) ** 2).mean()


# %% gradient_penalty: grad_polluted
def gradient_penalty(critic, weight, x):
    x = x.clone().requires_grad_()
    s = critic(weight, x)
    s.sum().backward(create_graph=True)
    g = x.grad
    return ((g.norm(dim=1) - 1) ** 2).mean()


# %% gradient_penalty: not_tracked
def gradient_penalty(critic, weight, x):
    x = x.clone().requires_grad_()
    s = critic(weight, x)
    (g,) = torch.autograd.grad(s, weight, torch.ones_like(s), create_graph=True)
    return ((g.norm(dim=-1) - 1) ** 2).mean()


# %% gradient_penalty: rows_mixed
def gradient_penalty(critic, weight, x):
    x = x.clone().requires_grad_()
    s = critic(weight, x)
    (g,) = torch.autograd.grad(s, x, torch.ones_like(s), create_graph=True)
    return ((g.norm(dim=1) - 1) ** 2).sum()


# %% gradient_penalty: wrong_values
def gradient_penalty(critic, weight, x):
    x = x.clone().requires_grad_()
    s = critic(weight, x)
    (g,) = torch.autograd.grad(s, x, torch.ones_like(s), create_graph=True)
    return ((g.norm(dim=1) - 1).relu() ** 2).mean()


# %% gradient_penalty: passed
def gradient_penalty(critic, weight, x):
    x = x.detach().requires_grad_()
    s = critic(weight, x)
    s.sum().backward(inputs=[x], create_graph=True)
    g = x.grad
    return ((g.norm(dim=1) - 1) ** 2).mean()


# %% gradient_penalty: passed
def gradient_penalty(critic, weight, x):
    x = x.clone().requires_grad_()
    s = critic(weight, x)
    g = torch.stack([torch.autograd.grad(s[i], x, create_graph=True)[0][i] for i in range(len(x))])
    return ((g.norm(dim=1) - 1) ** 2).mean()


# %% gradient_penalty: passed
def gradient_penalty(critic, weight, x):
    g = grad(lambda x: critic(weight, x).sum())(x)
    n = (g * g).sum(-1).sqrt()
    return F.mse_loss(n, torch.ones_like(n))


# %% six_saves: wrong_prediction
passes_twice = {
    "x": True,
    "x.relu()": False,
    "x.clone()": True,
    "x, x > 0": True,
    "x, y": True,
    "x, y / x": False,
}


# %% six_saves: wrong_prediction
passes_twice = {
    "x": True,
    "x.relu()": False,
    "x.clone()": False,
    "x, x > 0": False,
    "x, y": True,
    "x, y / x": False,
}


# %% six_saves: wrong_prediction
passes_twice = {
    "x": True,
    "x.relu()": False,
    "x.clone()": False,
    "x, x > 0": True,
    "x, y": True,
    "x, y / x": True,
}


# %% six_saves: wrong_prediction
passes_twice = {
    "x": True,
    "x.relu()": False,
    "x.clone()": False,
    "x, x > 0": True,
    "x, y": False,
    "x, y / x": False,
}


# %% six_saves: passed
passes_twice = {
    way: way in ("x", "x, x > 0", "x, y")
    for way in ["x", "x.relu()", "x.clone()", "x, x > 0", "x, y", "x, y / x"]
}


# %% logsumexp_twice: saved_intermediate
class LogSumExp(Function):
    @staticmethod
    def forward(ctx, x):
        y = x.logsumexp(-1)
        p = x.softmax(-1)
        ctx.save_for_backward(p)
        return y

    @staticmethod
    def backward(ctx, g):
        return g[..., None] * ctx.saved_tensors[0]


# %% logsumexp_twice: saved_intermediate
class LogSumExp(Function):
    @staticmethod
    def forward(ctx, x):
        y = x.logsumexp(-1)
        ctx.save_for_backward(x, y.unsqueeze(-1))
        return y

    @staticmethod
    def backward(ctx, g):
        x, y = ctx.saved_tensors
        return g[..., None] * (x - y).exp()


# %% logsumexp_twice: nan
class LogSumExp(Function):
    @staticmethod
    def forward(ctx, x):
        y = x.logsumexp(-1)
        ctx.save_for_backward(x)
        return y

    @staticmethod
    def backward(ctx, g):
        e = ctx.saved_tensors[0].exp()
        return g[..., None] * e / e.sum(-1, keepdim=True)


# %% logsumexp_twice: backward_not_recorded
class LogSumExp(Function):
    @staticmethod
    def forward(ctx, x):
        y = x.logsumexp(-1)
        ctx.save_for_backward(x)
        return y

    @staticmethod
    @once_differentiable
    def backward(ctx, g):
        return g[..., None] * ctx.saved_tensors[0].softmax(-1)


# %% logsumexp_twice: wrong_second_derivative
class LogSumExp(Function):
    @staticmethod
    def forward(ctx, x):
        y = x.logsumexp(-1)
        ctx.save_for_backward(x, y)
        return y

    @staticmethod
    def backward(ctx, g):
        x, y = ctx.saved_tensors
        return g[..., None] * (x - y.detach()[..., None]).exp()


# %% logsumexp_twice: saved_intermediate
class LogSumExp(Function):
    @staticmethod
    def forward(ctx, x):
        top = x.amax(-1, keepdim=True)
        y = (top + (x - top).exp().sum(-1, keepdim=True).log()).squeeze(-1)
        ctx.save_for_backward(x, top, (x - top).exp().sum(-1, keepdim=True))
        return y

    @staticmethod
    def backward(ctx, grad_y):
        x, top, tot = ctx.saved_tensors
        return grad_y[..., None] * (x - top).exp() / tot


# %% logsumexp_twice: passed
class LogSumExp(Function):
    @staticmethod
    def forward(ctx, x):
        top = x.amax(-1, keepdim=True)
        y = (top + (x - top).exp().sum(-1, keepdim=True).log()).squeeze(-1)
        ctx.save_for_backward(x, top)
        return y

    @staticmethod
    def backward(ctx, grad_y):
        x, y = ctx.saved_tensors
        return grad_y[..., None] * (x - y).exp() / (x - y).exp().sum(-1, keepdim=True)


# %% logsumexp_twice: passed
class LogSumExp(Function):
    @staticmethod
    def forward(ctx, x):
        y = x.logsumexp(-1)
        ctx.save_for_backward(x)
        return y

    @staticmethod
    def backward(ctx, g):
        return g.unsqueeze(-1) * ctx.saved_tensors[0].softmax(-1)


# %% softplus_with_slope: path_missed
class SoftplusWithSlope(Function):
    @staticmethod
    def forward(ctx, x):
        s = x.sigmoid()
        ctx.save_for_backward(s)
        return F.softplus(x), s

    @staticmethod
    def backward(ctx, g, gs):
        return g * ctx.saved_tensors[0]


# %% softplus_with_slope: saved_intermediate
class SoftplusWithSlope(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x.sigmoid())
        return F.softplus(x), x.sigmoid()

    @staticmethod
    def backward(ctx, g, gs):
        (s,) = ctx.saved_tensors
        return s * (g + gs - gs * s)


# %% softplus_with_slope: saved_too_much
class SoftplusWithSlope(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return F.softplus(x), x.sigmoid()

    @staticmethod
    def backward(ctx, g, gs):
        s = ctx.saved_tensors[0].sigmoid()
        return s * (g + gs - gs * s)


# %% softplus_with_slope: graph_cut
class SoftplusWithSlope(Function):
    @staticmethod
    def forward(ctx, x):
        s = x.sigmoid()
        ctx.save_for_backward(s)
        ctx.mark_non_differentiable(s)
        return F.softplus(x), s

    @staticmethod
    def backward(ctx, g, gs):
        (s,) = ctx.saved_tensors
        return s * (g + gs - gs * s)


# %% softplus_with_slope: passed
class SoftplusWithSlope(Function):
    @staticmethod
    def forward(ctx, x):
        s = x.sigmoid()
        ctx.save_for_backward(s)
        return F.softplus(x), s

    @staticmethod
    def backward(ctx, g, gs):
        (s,) = ctx.saved_tensors
        return s * (g + gs - gs * s)


# %% kernel_twice: wrong_second_derivative
class Compiled(Function):
    @staticmethod
    def forward(ctx, x, kernel):
        ctx.save_for_backward(x)
        ctx.kernel = kernel
        return kernel(x, 0)

    @staticmethod
    def backward(ctx, g):
        (x,) = ctx.saved_tensors
        return g * ctx.kernel(x, 1), None


# %% kernel_twice: backward_not_recorded
class Compiled(Function):
    @staticmethod
    def forward(ctx, x, kernel):
        ctx.save_for_backward(x)
        ctx.kernel = kernel
        return kernel(x, 0)

    @staticmethod
    @once_differentiable
    def backward(ctx, g):
        (x,) = ctx.saved_tensors
        return g * ctx.kernel(x, 1), None


# %% kernel_twice: wrong_second_derivative
class Slope(Function):
    @staticmethod
    def forward(ctx, x, kernel):
        ctx.save_for_backward(x)
        ctx.kernel = kernel
        return kernel(x, 1)

    @staticmethod
    def backward(ctx, g):
        (x,) = ctx.saved_tensors
        return ctx.kernel(x, 2), None


class Compiled(Function):
    @staticmethod
    def forward(ctx, x, kernel):
        ctx.save_for_backward(x)
        ctx.kernel = kernel
        return kernel(x, 0)

    @staticmethod
    def backward(ctx, g):
        (x,) = ctx.saved_tensors
        return g * Slope.apply(x, ctx.kernel), None


# %% kernel_twice: wrong_first_derivative
class Slope(Function):
    @staticmethod
    def forward(ctx, x, kernel):
        ctx.save_for_backward(x)
        ctx.kernel = kernel
        return kernel(x, 2)

    @staticmethod
    def backward(ctx, g):
        (x,) = ctx.saved_tensors
        return g * ctx.kernel(x, 2), None


class Compiled(Function):
    @staticmethod
    def forward(ctx, x, kernel):
        ctx.save_for_backward(x)
        ctx.kernel = kernel
        return kernel(x, 0)

    @staticmethod
    def backward(ctx, g):
        (x,) = ctx.saved_tensors
        return g * Slope.apply(x, ctx.kernel), None


# %% kernel_twice: wrong_first_derivative
class Compiled(Function):
    @staticmethod
    def forward(ctx, x, kernel):
        ctx.save_for_backward(x)
        ctx.kernel = kernel
        return kernel(x, 0)

    @staticmethod
    def backward(ctx, g):
        (x,) = ctx.saved_tensors
        return g * x.cos(), None


# %% kernel_twice: passed
class Compiled(Function):
    @staticmethod
    def forward(ctx, x, kernel, order=0):
        ctx.save_for_backward(x)
        ctx.kernel, ctx.order = kernel, order
        return kernel(x, order)

    @staticmethod
    def backward(ctx, grad_y):
        (x,) = ctx.saved_tensors
        return grad_y * (ctx.kernel(x, 1) + (x - x.detach()) * ctx.kernel(x, 2)), None, None


# %% kernel_twice: passed
class Compiled(Function):
    @staticmethod
    def forward(ctx, x, kernel):
        ctx.save_for_backward(x)
        ctx.kernel = kernel
        return kernel(x, 0)

    @staticmethod
    def backward(ctx, g):
        (x,) = ctx.saved_tensors
        return g * Compiled.apply(x, lambda x, order: ctx.kernel(x, order + 1)), None


# %% kernel_twice: passed
class CompiledBackward(Function):
    @staticmethod
    def forward(ctx, g, x, kernel):
        ctx.save_for_backward(g, x)
        ctx.kernel = kernel
        return g * kernel(x, 1)

    @staticmethod
    def backward(ctx, gg):
        g, x = ctx.saved_tensors
        return gg * ctx.kernel(x, 1), gg * g * ctx.kernel(x, 2), None


class Compiled(Function):
    @staticmethod
    def forward(ctx, x, kernel):
        ctx.save_for_backward(x)
        ctx.kernel = kernel
        return kernel(x, 0)

    @staticmethod
    def backward(ctx, g):
        (x,) = ctx.saved_tensors
        return CompiledBackward.apply(g, x, ctx.kernel), None


# %% softsign_in_place: not_marked_dirty
class SoftsignInPlace(Function):
    @staticmethod
    def forward(ctx, x):
        x /= 1 + x.abs()
        ctx.save_for_backward(x)
        return x

    @staticmethod
    def backward(ctx, g):
        (s,) = ctx.saved_tensors
        return g * (1 - s.abs()).square()


# %% softsign_in_place: overwritten_input_used
class SoftsignInPlace(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.mark_dirty(x)
        ctx.save_for_backward(x)
        return x.div_(1 + x.abs())

    @staticmethod
    def backward(ctx, g):
        (s,) = ctx.saved_tensors
        return g / (1 + s.abs()) ** 2


# %% softsign_in_place: saved_too_much
class SoftsignInPlace(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.mark_dirty(x)
        ctx.save_for_backward(x.clone())
        return x.div_(1 + x.abs())

    @staticmethod
    def backward(ctx, g):
        (s,) = ctx.saved_tensors
        return g / (1 + s.abs()) ** 2


# %% softsign_in_place: not_in_place
class SoftsignInPlace(Function):
    @staticmethod
    def forward(ctx, x):
        y = x / (1 + x.abs())
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx, g):
        (s,) = ctx.saved_tensors
        return g * (1 - s.abs()).square()


# %% softsign_in_place: saved_intermediate
class SoftsignInPlace(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.mark_dirty(x)
        x /= 1 + x.abs()
        ctx.save_for_backward(x.detach())
        return x

    @staticmethod
    def backward(ctx, g):
        (s,) = ctx.saved_tensors
        return g * (1 - s.abs()).square()


# %% softsign_in_place: passed
class SoftsignInPlace(Function):
    @staticmethod
    def forward(ctx, x):
        x.copy_(F.softsign(x))
        ctx.save_for_backward(x)
        ctx.mark_dirty(x)
        return x

    @staticmethod
    def backward(ctx, g):
        (s,) = ctx.saved_tensors
        return g * (1 - s.abs()).square()


# %% product_jvp: not_saved_for_forward
class ScaledProduct(Function):
    @staticmethod
    def forward(a, b, scale):
        return scale * a @ b

    @staticmethod
    def setup_context(ctx, inputs, output):
        a, b, ctx.scale = inputs
        ctx.save_for_backward(a, b)

    @staticmethod
    def jvp(ctx, ta, tb, _):
        a, b = ctx.saved_tensors
        return ctx.scale * ta @ b + ctx.scale * a @ tb


# %% product_jvp: tangent_slots
class ScaledProduct(Function):
    @staticmethod
    def forward(a, b, scale):
        return scale * a @ b

    @staticmethod
    def setup_context(ctx, inputs, output):
        a, b, ctx.scale = inputs
        ctx.save_for_forward(a, b)

    @staticmethod
    def jvp(ctx, ta, tb):
        a, b = ctx.saved_tensors
        return ctx.scale * ta @ b + ctx.scale * a @ tb


# %% product_jvp: tangent_slots
class ScaledProduct(Function):
    @staticmethod
    def forward(a, b, scale):
        return scale * a @ b

    @staticmethod
    def setup_context(ctx, inputs, output):
        a, b, ctx.scale = inputs
        ctx.save_for_forward(a, b)

    @staticmethod
    def jvp(ctx, ta, tb, _):
        a, b = ctx.saved_tensors
        return ctx.scale * ta @ b, ctx.scale * a @ tb, None


# %% product_jvp: tangent_ignored
class ScaledProduct(Function):
    @staticmethod
    def forward(a, b, scale):
        return scale * a @ b

    @staticmethod
    def setup_context(ctx, inputs, output):
        a, b, ctx.scale = inputs
        ctx.save_for_forward(a, b)

    @staticmethod
    def jvp(ctx, ta, tb, _):
        a, b = ctx.saved_tensors
        return ctx.scale * ta @ b


# %% product_jvp: wrong_tangent
class ScaledProduct(Function):
    @staticmethod
    def forward(a, b, scale):
        return scale * a @ b

    @staticmethod
    def setup_context(ctx, inputs, output):
        a, b, ctx.scale = inputs
        ctx.save_for_forward(a, b)

    @staticmethod
    def jvp(ctx, ta, tb, _):
        a, b = ctx.saved_tensors
        return ta @ b + a @ tb


# %% product_jvp: wrong_tangent
class ScaledProduct(Function):
    @staticmethod
    def forward(a, b, scale):
        return scale * a @ b

    @staticmethod
    def setup_context(ctx, inputs, output):
        a, b, ctx.scale = inputs
        ctx.save_for_forward(a, b)

    @staticmethod
    def jvp(ctx, ta, tb, _):
        a, b = ctx.saved_tensors
        return ctx.scale * (ta @ b + tb @ a)


# %% product_jvp: not_saved_for_backward
class ScaledProduct(Function):
    @staticmethod
    def forward(a, b, scale):
        return scale * a @ b

    @staticmethod
    def setup_context(ctx, inputs, output):
        a, b, ctx.scale = inputs
        pass
        ctx.save_for_forward(a, b)

    @staticmethod
    def backward(ctx, grad_y):
        a, b = ctx.saved_tensors
        return ctx.scale * grad_y @ b.T, ctx.scale * a.T @ grad_y, None

    @staticmethod
    def jvp(ctx, ta, tb, ts):
        a, b = ctx.saved_tensors
        return ctx.scale * (ta @ b + a @ tb)


# %% product_jvp: passed
class ScaledProduct(Function):
    @staticmethod
    def forward(a, b, scale):
        return scale * a @ b

    @staticmethod
    def setup_context(ctx, inputs, output):
        a, b, ctx.scale = inputs
        ctx.save_for_forward(a, b)
        ctx.save_for_backward(a, b)

    @staticmethod
    def jvp(ctx, ta, tb, _):
        a, b = ctx.saved_tensors
        return torch.addmm(ta @ b, a, tb) * ctx.scale

    @staticmethod
    def backward(ctx, g):
        a, b = ctx.saved_tensors
        return g @ b.T * ctx.scale, a.T @ g * ctx.scale, None


# %% huber_batched: no_vmap_rule
class Huber(Function):
    @staticmethod
    def forward(x):
        c = x.clamp(-1, 1)
        return c * (x - c / 2)

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx, g):
        (x,) = ctx.saved_tensors
        return g * x.clamp(-1, 1)


# %% huber_batched: not_batchable
class Huber(Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(x):
        y, small = x.abs() - 0.5, x.abs() < 1
        y[small] = x[small] ** 2 / 2
        return y

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx, g):
        (x,) = ctx.saved_tensors
        return g * x.clamp(-1, 1)


# %% huber_batched: not_batchable
class Huber(Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(x):
        c = x.clamp(-1, 1)
        return c * (x - c / 2)

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx, g):
        (x,) = ctx.saved_tensors
        slope, small = x.sign(), x.abs() < 1
        slope[small] = x[small]
        return g * slope


# %% huber_batched: wrong_values
class Huber(Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(x):
        return torch.where(x < 1, x**2 / 2, x.abs() - 0.5)

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx, g):
        (x,) = ctx.saved_tensors
        return g * x.clamp(-1, 1)


# %% huber_batched: wrong_values
class Huber(Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(x):
        return torch.where(x.abs() < 1, x * x / 2, x.abs() - 0.5)

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx, grad_y):
        (x,) = ctx.saved_tensors
        return grad_y * x.clamp(max=1)


# %% huber_batched: passed
class Huber(Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(x):
        return (x.abs() < 1) * x * x / 2 + (x.abs() >= 1) * (x.abs() - 0.5)

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx, grad_y):
        (x,) = ctx.saved_tensors
        return grad_y * x.clamp(-1, 1)


# %% huber_batched: passed
class Huber(Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(x):
        c = x.clamp(-1, 1)
        return c * (x - c / 2)

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx, g):
        (x,) = ctx.saved_tensors
        return g * x.clamp(-1, 1)


# %% distance_rule: batch_dim_assumed
class Distance(KernelDistance):
    @staticmethod
    def vmap(info, in_dims, a, b):
        return Distance.apply(a, b), 0


# %% distance_rule: unbatched_input
class Distance(KernelDistance):
    @staticmethod
    def vmap(info, in_dims, a, b):
        return Distance.apply(a.movedim(in_dims[0], 0), b.movedim(in_dims[1], 0)), 0


# %% distance_rule: batch_dim_assumed
class Distance(KernelDistance):
    @staticmethod
    def vmap(info, in_dims, a, b):
        a, b = (x[None] if d is None else x.transpose(d, 0) for x, d in zip((a, b), in_dims))
        a, b = torch.broadcast_tensors(a, b)
        return Distance.apply(a, b), 0


# %% distance_rule: wrong_out_dim
class Distance(KernelDistance):
    @staticmethod
    def vmap(info, in_dims, a, b):
        a, b = (x[None] if d is None else x.movedim(d, 0) for x, d in zip((a, b), in_dims))
        a, b = torch.broadcast_tensors(a, b)
        return Distance.apply(a, b), in_dims[0]


# %% distance_rule: wrong_out_dim
class Distance(KernelDistance):
    @staticmethod
    def vmap(info, in_dims, a, b):
        a, b = (x[None] if d is None else x.movedim(d, 0) for x, d in zip((a, b), in_dims))
        a, b = torch.broadcast_tensors(a, b)
        return Distance.apply(a, b)


# %% distance_rule: graph_cut
class Distance(KernelDistance):
    @staticmethod
    def vmap(info, in_dims, a, b):
        a, b = (x[None] if d is None else x.movedim(d, 0) for x, d in zip((a, b), in_dims))
        a, b = torch.broadcast_tensors(a, b)
        return distance_kernel(a, b), 0


# %% distance_rule: not_one_call
class Distance(KernelDistance):
    @staticmethod
    def vmap(info, in_dims, a, b):
        a, b = (x[None] if d is None else x.movedim(d, 0) for x, d in zip((a, b), in_dims))
        a, b = torch.broadcast_tensors(a, b)
        return torch.stack([Distance.apply(*pair) for pair in zip(a, b)]), 0


# %% distance_rule: wrong_shape
class Distance(KernelDistance):
    @staticmethod
    def vmap(info, in_dims, a, b):
        a = a.unsqueeze(0) if not in_dims[0] else a.movedim(in_dims[0], 0)
        b = b.unsqueeze(0) if in_dims[1] is None else b.movedim(in_dims[1], 0)
        a, b = torch.broadcast_tensors(a, b)
        return Distance.apply(a, b), 0


# %% distance_rule: not_one_call
class Distance(KernelDistance):
    @staticmethod
    def vmap(info, in_dims, a, b):
        a = a.unsqueeze(0) if in_dims[0] is None else a.movedim(in_dims[0], 0)
        b = b.unsqueeze(0) if in_dims[1] is None else b.movedim(in_dims[1], 0)
        a, b = torch.broadcast_tensors(a, b)
        return (a - b).norm(dim=-1), 0


# %% distance_rule: passed
class Distance(KernelDistance):
    @staticmethod
    def vmap(info, in_dims, a, b):
        a = torch.stack([a] * info.batch_size) if in_dims[0] is None else a.movedim(in_dims[0], 0)
        b = torch.stack([b] * info.batch_size) if in_dims[1] is None else b.movedim(in_dims[1], 0)
        a, b = torch.broadcast_tensors(a, b)
        return Distance.apply(a, b), 0


# %% distance_rule: passed
class Distance(KernelDistance):
    @staticmethod
    def vmap(info, in_dims, a, b):
        a, b = (x[None] if d is None else x.movedim(d, 0) for x, d in zip((a, b), in_dims))
        a, b = torch.broadcast_tensors(a, b)
        return KernelDistance.apply(a.movedim(0, -2), b.movedim(0, -2)), a.ndim - 2


# %% clip_each_sample: not_clipped
def clip_each_sample(loss, params, xs, ys, limit):
    each = vmap(grad(loss), in_dims=(None, 0, 0))(params, xs, ys)
    mean = {name: g.mean(0) for name, g in each.items()}
    length = torch.cat([g.flatten() for g in mean.values()]).norm()
    return {name: g * (limit / length).clamp(max=1) for name, g in mean.items()}


# %% clip_each_sample: clipped_apart
def clip_each_sample(loss, params, xs, ys, limit):
    each = vmap(grad(loss), in_dims=(None, 0, 0))(params, xs, ys)
    return {
        name: vmap(lambda g: g * (limit / g.norm()).clamp(max=1))(gs).mean(0) for name, gs in each.items()
    }


# %% clip_each_sample: stretched
def clip_each_sample(loss, params, xs, ys, limit):
    each = vmap(grad(loss), in_dims=(None, 0, 0))(params, xs, ys)
    lengths = torch.cat([g.reshape(len(xs), -1) for g in each.values()], 1).norm(dim=1)
    factors = limit / lengths
    return {name: torch.tensordot(factors, g, 1) / len(xs) for name, g in each.items()}


# %% clip_each_sample: nan
def clip_each_sample(loss, params, xs, ys, limit):
    each = vmap(grad(loss), in_dims=(None, 0, 0))(params, xs, ys)
    lengths = torch.cat([g.reshape(len(xs), -1) for g in each.values()], 1).norm(dim=1)
    factors = lengths.clamp(max=limit) / lengths
    return {name: torch.tensordot(factors, g, 1) / len(xs) for name, g in each.items()}


# %% clip_each_sample: not_one_call
def clip_each_sample(loss, params, xs, ys, limit):
    rows = [grad(loss)(params, x, y) for x, y in zip(xs, ys)]
    each = {name: torch.stack([row[name] for row in rows]) for name in params}
    lengths = torch.cat([g.reshape(len(xs), -1) for g in each.values()], 1).norm(dim=1)
    factors = (limit / lengths).clamp(max=1)
    return {name: torch.tensordot(factors, g, 1) / len(xs) for name, g in each.items()}


# %% clip_each_sample: constant_factor
def clip_each_sample(loss, params, xs, ys, limit):
    g = vmap(grad(loss), in_dims=(None, 0, 0))(params, xs, ys)
    n = torch.cat([v.reshape(len(xs), -1) for v in g.values()], 1).norm(dim=1)
    f = (limit / n).clamp(max=1)
    return {k: torch.einsum("i,i...->...", f, v) for k, v in g.items()}


# %% clip_each_sample: passed
def clip_each_sample(loss, params, xs, ys, limit):
    g = jacrev(vmap(loss, in_dims=(None, 0, 0)))(params, xs, ys)
    n = torch.cat([v.reshape(len(xs), -1) for v in g.values()], 1).norm(dim=1)
    f = (limit / n).clamp(max=1)
    return {k: torch.einsum("i,i...->...", f, v) / len(xs) for k, v in g.items()}


# %% clip_each_sample: passed
def clip_each_sample(loss, params, xs, ys, limit):
    g = vmap(grad(loss), in_dims=(None, 0, 0))(params, xs, ys)
    n = torch.cat([v.reshape(len(xs), -1) for v in g.values()], 1).norm(dim=1)
    f = (limit / (n + 1e-6)).clamp(max=1)
    return {k: torch.einsum("i,i...->...", f, v) / len(xs) for k, v in g.items()}


# %% clip_each_sample: passed
def clip_each_sample(loss, params, xs, ys, limit):
    each = vmap(grad(loss), in_dims=(None, 0, 0))(params, xs, ys)
    lengths = torch.cat([g.reshape(len(xs), -1) for g in each.values()], 1).norm(dim=1)
    factors = (limit / lengths).clamp(max=1)
    return {name: torch.tensordot(factors, g, 1) / len(xs) for name, g in each.items()}


# %% pack_small: index_rounded
def pack_small(x):
    return x.bfloat16(), x.dtype


def unpack_small(p):
    return p[0].to(p[1])


# %% pack_small: dtype_lost
def pack_small(x):
    return x.bfloat16() if x.is_floating_point() else x


def unpack_small(p):
    return p.float() if p.is_floating_point() else p


# %% pack_small: not_bfloat16
def pack_small(x):
    return x.half() if x.is_floating_point() else x, x.dtype


def unpack_small(p):
    return p[0].to(p[1])


# %% pack_small: saved_too_much
def pack_small(x):
    return x.bfloat16() if x.is_floating_point() else x, x


def unpack_small(p):
    return p[0].to(p[1].dtype)


# %% pack_small: saved_too_much
def pack_small(tensor):
    return (tensor.to(torch.bfloat16) if tensor.dtype == torch.float32 else tensor), tensor.dtype


def unpack_small(packed):
    return packed[0].to(packed[1])


# %% pack_small: saved_too_much
def pack_small(tensor):
    return (
        tensor.to(torch.bfloat16).to(tensor.dtype) if tensor.is_floating_point() else tensor
    ), tensor.dtype


def unpack_small(packed):
    return packed[0].to(packed[1])


# %% pack_small: saved_too_much
def pack_small(tensor):
    return (tensor.to(torch.bfloat16) if tensor.dtype == torch.float64 else tensor), tensor.dtype


def unpack_small(packed):
    return packed[0].to(packed[1])


# %% pack_small: passed
def pack_small(x):
    return {"data": x.detach().bfloat16(), "dtype": x.dtype} if x.is_floating_point() else x


def unpack_small(p):
    return p["data"].type(p["dtype"]) if isinstance(p, dict) else p


# %% run_in_segments: recomputed_differently
def run_in_segments(layer, weights, x, length):
    def run(h, start):
        for w in weights[start : start + length]:
            h = layer(h, w)
        return h

    for start in range(0, len(weights), length):
        x = checkpoint(lambda h: run(h, start), x, use_reentrant=False)
    return x


# %% run_in_segments: reentrant
def run_in_segments(layer, weights, x, length):
    def run(h, start):
        for w in weights[start : start + length]:
            h = layer(h, w)
        return h

    for start in range(0, len(weights), length):
        x = checkpoint(run, x, start, use_reentrant=True)
    return x


# %% run_in_segments: reentrant
def run_in_segments(layer, weights, x, length):
    def run(h, start):
        for w in weights[start : start + length]:
            h = layer(h, w)
        return h

    for start in range(0, len(weights), length):
        x = checkpoint(run, x, start)
    return x


# %% run_in_segments: wrong_segments
def run_in_segments(layer, weights, x, length):
    def run(h, start):
        for w in weights[start : start + length]:
            h = layer(h, w)
        return h

    for start in range(0, len(weights), length):
        x = run(x, start)
    return x


# %% run_in_segments: wrong_segments
def run_in_segments(layer, weights, x, length):
    for w in weights:
        x = checkpoint(layer, x, w, use_reentrant=False)
    return x


# %% run_in_segments: wrong_segments
def run_in_segments(layer, weights, x, length):
    def seg(h, ws):
        for w in ws:
            h = layer(h, w)
        return h

    for w in weights.chunk(length):
        x = checkpoint(seg, x, w, use_reentrant=False)
    return x


# %% run_in_segments: passed
def run_in_segments(layer, weights, x, length):
    def seg(h, ws):
        for w in ws:
            h = layer(h, w)
        return h

    for i in range(0, len(weights), length):
        x = checkpoint(lambda h, i=i: seg(h, weights[i : i + length]), x, use_reentrant=False)
    return x


# %% run_in_segments: passed
def run_in_segments(layer, weights, x, length):
    def run(h, start):
        for w in weights[start : start + length]:
            h = layer(h, w)
        return h

    for start in range(0, len(weights), length):
        x = checkpoint(run, x, start, use_reentrant=False)
    return x
