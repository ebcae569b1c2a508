# %% adapter_is_reached: passed
adapter_is_reached = dict(
    unused_argument=True,
    in_a_list=False,
    both_kinds=True,
    two_checkpoints=False,
    layer_beside=False,
    layer_before=True,
)


# %% adapter_is_reached: passed
adapter_is_reached = dict.fromkeys(["layer_before", "both_kinds", "unused_argument"], True)
adapter_is_reached |= dict.fromkeys(["layer_beside", "two_checkpoints", "in_a_list"], False)


# %% adapter_is_reached: wrong_prediction
# Expects a Function to look inside a list.
adapter_is_reached = {
    "layer_before": True,
    "layer_beside": False,
    "two_checkpoints": False,
    "both_kinds": True,
    "in_a_list": True,
    "unused_argument": True,
}


# %% adapter_is_reached: wrong_prediction
# Expects the inner checkpoint's parameters to give it a node.
adapter_is_reached = {
    "layer_before": True,
    "layer_beside": False,
    "two_checkpoints": True,
    "both_kinds": True,
    "in_a_list": False,
    "unused_argument": True,
}


# %% adapter_is_reached: wrong_prediction
# Expects an unused argument not to count.
adapter_is_reached = {
    "layer_before": True,
    "layer_beside": False,
    "two_checkpoints": False,
    "both_kinds": True,
    "in_a_list": False,
    "unused_argument": False,
}


# %% adapter_is_reached: wrong_prediction
# Takes a loss that has a graph for an adapter that is in it.
adapter_is_reached = {
    "layer_before": True,
    "layer_beside": True,
    "two_checkpoints": False,
    "both_kinds": True,
    "in_a_list": False,
    "unused_argument": True,
}


# %% recompute_function: passed
class Recompute(torch.autograd.Function):
    @staticmethod
    def forward(ctx, f, *args):
        ctx.f = f
        ctx.save_for_backward(*args)
        return f(*args)

    @staticmethod
    def backward(ctx, grad_y):
        copies = []
        for x, needed in zip(ctx.saved_tensors, ctx.needs_input_grad[1:]):
            copy = x.detach().clone()
            copy.requires_grad = needed
            copies.append(copy)
        with torch.enable_grad():
            (ctx.f(*copies) * grad_y).sum().backward()
        return (None,) + tuple(copy.grad for copy in copies)


# %% recompute_function: passed
# Every float gets a gradient.
class Recompute(torch.autograd.Function):
    @staticmethod
    def forward(ctx, f, *args):
        ctx.f = f
        ctx.save_for_backward(*args)
        return f(*args)

    @staticmethod
    def backward(ctx, grad_y):
        with torch.set_grad_enabled(True):
            inputs = [x.detach().requires_grad_(x.is_floating_point()) for x in ctx.saved_tensors]
            torch.autograd.backward([ctx.f(*inputs)], [grad_y])
        grads = [x.grad for x in inputs]
        return tuple([None] + grads)


# %% recompute_function: passed
class Recompute(torch.autograd.Function):
    @staticmethod
    def forward(ctx, f, *args):
        ctx.f = f
        ctx.save_for_backward(*args)
        return f(*args)

    @staticmethod
    def backward(ctx, grad_y):
        leaves = torch.utils.checkpoint.detach_variable(ctx.saved_tensors)
        torch.enable_grad()(ctx.f)(*leaves).backward(gradient=grad_y)
        return None, *[x.grad for x in leaves]


# %% recompute_function: missing_slot
# No slot for f.
class Recompute(torch.autograd.Function):
    @staticmethod
    def forward(ctx, f, *args):
        ctx.f = f
        ctx.save_for_backward(*args)
        return f(*args)

    @staticmethod
    def backward(ctx, grad_y):
        leaves = [x.detach().requires_grad_(x.requires_grad) for x in ctx.saved_tensors]
        with torch.enable_grad():
            y = ctx.f(*leaves)
        y.backward(grad_y)
        return tuple(leaf.grad for leaf in leaves)


# %% recompute_function: not_recorded
class Recompute(torch.autograd.Function):
    @staticmethod
    def forward(ctx, f, *args):
        ctx.f = f
        ctx.save_for_backward(*args)
        return f(*args)

    @staticmethod
    def backward(ctx, grad_y):
        leaves = [x.detach().requires_grad_(x.requires_grad) for x in ctx.saved_tensors]
        y = ctx.f(*leaves)
        y.backward(grad_y)
        return None, *(leaf.grad for leaf in leaves)


# %% recompute_function: arguments_frozen
class Recompute(torch.autograd.Function):
    @staticmethod
    def forward(ctx, f, *args):
        ctx.f = f
        ctx.save_for_backward(*args)
        return f(*args)

    @staticmethod
    def backward(ctx, grad_y):
        leaves = [x.detach() for x in ctx.saved_tensors]
        with torch.enable_grad():
            y = ctx.f(*leaves)
        y.backward(grad_y)
        return None, *(leaf.grad for leaf in leaves)


# %% recompute_function: index_requires_grad
class Recompute(torch.autograd.Function):
    @staticmethod
    def forward(ctx, f, *args):
        ctx.f = f
        ctx.save_for_backward(*args)
        return f(*args)

    @staticmethod
    def backward(ctx, grad_y):
        leaves = [x.detach().requires_grad_() for x in ctx.saved_tensors]
        with torch.enable_grad():
            y = ctx.f(*leaves)
        y.backward(grad_y)
        return None, *(leaf.grad for leaf in leaves)


# %% recompute_function: not_detached
class Recompute(torch.autograd.Function):
    @staticmethod
    def forward(ctx, f, *args):
        ctx.f = f
        ctx.save_for_backward(*args)
        return f(*args)

    @staticmethod
    def backward(ctx, grad_y):
        leaves = ctx.saved_tensors
        with torch.enable_grad():
            y = ctx.f(*leaves)
        y.backward(grad_y)
        return None, *(leaf.grad for leaf in leaves)


# %% recompute_function: not_detached
# Keeps the graph, so that the earlier layers get their gradients twice.
class Recompute(torch.autograd.Function):
    @staticmethod
    def forward(ctx, f, *args):
        ctx.f = f
        ctx.save_for_backward(*args)
        return f(*args)

    @staticmethod
    def backward(ctx, grad_y):
        leaves = ctx.saved_tensors
        with torch.enable_grad():
            y = ctx.f(*leaves)
        y.backward(grad_y, retain_graph=True)
        return None, *(leaf.grad for leaf in leaves)


# %% recompute_function: parameters_missed
class Recompute(torch.autograd.Function):
    @staticmethod
    def forward(ctx, f, *args):
        ctx.f = f
        ctx.save_for_backward(*args)
        return f(*args)

    @staticmethod
    def backward(ctx, grad_y):
        leaves = [x.detach().requires_grad_(x.requires_grad) for x in ctx.saved_tensors]
        with torch.enable_grad():
            y = ctx.f(*leaves)
        y.backward(grad_y, inputs=[leaf for leaf in leaves if leaf.requires_grad])
        return None, *(leaf.grad for leaf in leaves)


# %% recompute_function: parameters_missed
class Recompute(torch.autograd.Function):
    @staticmethod
    def forward(ctx, f, *args):
        ctx.f = f
        ctx.save_for_backward(*args)
        return f(*args)

    @staticmethod
    def backward(ctx, grad_y):
        leaves = [x.detach().requires_grad_(x.requires_grad) for x in ctx.saved_tensors]
        with torch.enable_grad():
            y = ctx.f(*leaves)
        grads = iter(torch.autograd.grad(y, [x for x in leaves if x.requires_grad], grad_y))
        return None, *(next(grads) if x.requires_grad else None for x in leaves)


# %% recompute_function: upstream_ignored
class Recompute(torch.autograd.Function):
    @staticmethod
    def forward(ctx, f, *args):
        ctx.f = f
        ctx.save_for_backward(*args)
        return f(*args)

    @staticmethod
    def backward(ctx, grad_y):
        leaves = [x.detach().requires_grad_(x.requires_grad) for x in ctx.saved_tensors]
        with torch.enable_grad():
            y = ctx.f(*leaves)
        y.backward(torch.ones_like(y))
        return None, *(leaf.grad for leaf in leaves)


# %% recompute_function: missing_slot
# No slot for an argument that does not require grad.
class Recompute(torch.autograd.Function):
    @staticmethod
    def forward(ctx, f, *args):
        ctx.f = f
        ctx.save_for_backward(*args)
        return f(*args)

    @staticmethod
    def backward(ctx, grad_y):
        leaves = [x.detach().requires_grad_(x.requires_grad) for x in ctx.saved_tensors]
        with torch.enable_grad():
            y = ctx.f(*leaves)
        y.backward(grad_y)
        return None, *(leaf.grad for leaf in leaves if leaf.requires_grad)


# %% checkpoint_is_safe: passed
def checkpoint_is_safe(make_block, x):
    plain, checked = make_block(), make_block()
    a, b = x.detach().requires_grad_(), x.detach().requires_grad_()
    torch.manual_seed(7)
    y = plain(a)
    upstream = torch.rand(y.shape, dtype=y.dtype)
    y.backward(upstream)
    torch.manual_seed(7)
    try:
        checkpoint(checked, b, use_reentrant=False).backward(upstream)
    except RuntimeError:
        return False
    for p, q in zip([a, *plain.parameters()], [b, *checked.parameters()]):
        if p.grad is not None and not torch.allclose(p.grad, q.grad):
            return False
    return all(torch.allclose(u, v) for u, v in zip(plain.buffers(), checked.buffers()))


# %% checkpoint_is_safe: passed
# Uses autograd.grad, and returns a tensor.
def checkpoint_is_safe(make_block, x):
    state, runs = torch.get_rng_state(), []
    for checkpointed in (True, False):
        torch.set_rng_state(state)
        block, h = make_block(), x.clone().requires_grad_()
        try:
            y = checkpoint(block, h, use_reentrant=False) if checkpointed else block(h)
            loss = (y.flatten() * torch.arange(1, y.numel() + 1)).sum()
            grads = torch.autograd.grad(loss, [h] + [p for p in block.parameters() if p.requires_grad])
        except RuntimeError:
            return False
        runs.append(torch.cat([z.flatten() for z in [*grads, *block.buffers()]]))
    return torch.isclose(*runs).all()


# %% checkpoint_is_safe: passed
# The upstream gradient is the output itself.
def checkpoint_is_safe(make_block, x):
    def results(call):
        block, leaf = make_block(), x.clone().requires_grad_()
        torch.manual_seed(0)
        y = call(block, leaf)
        y.square().sum().backward()
        return [leaf.grad, *(p.grad for p in block.parameters() if p.requires_grad), *block.buffers()]

    expected = results(lambda block, h: block(h))
    try:
        got = results(partial(checkpoint, use_reentrant=False))
    except RuntimeError:
        return False
    return all(map(torch.allclose, got, expected))


# %% checkpoint_is_safe: passed
# Copies one block, and asks a spare one for the output's shape.
def checkpoint_is_safe(make_block, x):
    import copy

    original = make_block()
    with torch.no_grad():
        upstream = torch.randn(make_block()(x).shape)

    def results(call):
        block, leaf = copy.deepcopy(original), x.clone().requires_grad_()
        torch.manual_seed(0)
        y = call(block, leaf)
        y.backward(upstream)
        return [leaf.grad, *(p.grad for p in block.parameters() if p.requires_grad), *block.buffers()]

    expected = results(lambda block, h: block(h))
    try:
        got = results(partial(checkpoint, use_reentrant=False))
    except RuntimeError:
        return False
    return all(map(torch.allclose, got, expected))


# %% checkpoint_is_safe: false_alarm
# Each experiment draws its own upstream gradient.
def checkpoint_is_safe(make_block, x):
    def results(call):
        block, leaf = make_block(), x.clone().requires_grad_()
        y = call(block, leaf)
        y.backward(torch.randn_like(y))
        return [leaf.grad, *(p.grad for p in block.parameters() if p.requires_grad), *block.buffers()]

    expected = results(lambda block, h: block(h))
    try:
        got = results(partial(checkpoint, use_reentrant=False))
    except RuntimeError:
        return False
    return all(map(torch.allclose, got, expected))


# %% checkpoint_is_safe: seeds_differ
def checkpoint_is_safe(make_block, x):
    def results(call):
        block, leaf = make_block(), x.clone().requires_grad_()
        y = call(block, leaf)
        y.square().sum().backward()
        return [leaf.grad, *(p.grad for p in block.parameters() if p.requires_grad), *block.buffers()]

    expected = results(lambda block, h: block(h))
    try:
        got = results(partial(checkpoint, use_reentrant=False))
    except RuntimeError:
        return False
    return all(map(torch.allclose, got, expected))


# %% checkpoint_is_safe: uniform_upstream
def checkpoint_is_safe(make_block, x):
    def results(call):
        block, leaf = make_block(), x.clone().requires_grad_()
        torch.manual_seed(0)
        y = call(block, leaf)
        y.sum().backward()
        return [leaf.grad, *(p.grad for p in block.parameters() if p.requires_grad), *block.buffers()]

    expected = results(lambda block, h: block(h))
    try:
        got = results(partial(checkpoint, use_reentrant=False))
    except RuntimeError:
        return False
    return all(map(torch.allclose, got, expected))


# %% checkpoint_is_safe: frozen_parameter
def checkpoint_is_safe(make_block, x):
    def results(call):
        block, leaf = make_block(), x.clone().requires_grad_()
        torch.manual_seed(0)
        y = call(block, leaf)
        y.backward(torch.randn_like(y))
        return [leaf.grad, *(p.grad for p in block.parameters()), *block.buffers()]

    expected = results(lambda block, h: block(h))
    try:
        got = results(partial(checkpoint, use_reentrant=False))
    except RuntimeError:
        return False
    return all(map(torch.allclose, got, expected))


# %% checkpoint_is_safe: input_missed
def checkpoint_is_safe(make_block, x):
    def results(call):
        block, leaf = make_block(), x.clone().requires_grad_()
        torch.manual_seed(0)
        y = call(block, leaf)
        y.backward(torch.randn_like(y))
        return [*(p.grad for p in block.parameters() if p.requires_grad), *block.buffers()]

    expected = results(lambda block, h: block(h))
    try:
        got = results(partial(checkpoint, use_reentrant=False))
    except RuntimeError:
        return False
    return all(map(torch.allclose, got, expected))


# %% checkpoint_is_safe: input_missed
# One leaf, so both results hold the same .grad.
def checkpoint_is_safe(make_block, x):
    leaf = x.clone().requires_grad_()

    def results(call):
        block = make_block()
        torch.manual_seed(0)
        y = call(block, leaf)
        y.backward(torch.randn_like(y))
        return [leaf.grad, *(p.grad for p in block.parameters() if p.requires_grad), *block.buffers()]

    expected = results(lambda block, h: block(h))
    try:
        got = results(partial(checkpoint, use_reentrant=False))
    except RuntimeError:
        return False
    return all(map(torch.allclose, got, expected))


# %% checkpoint_is_safe: parameter_missed
def checkpoint_is_safe(make_block, x):
    def results(call):
        block, leaf = make_block(), x.clone().requires_grad_()
        torch.manual_seed(0)
        y = call(block, leaf)
        y.backward(torch.randn_like(y))
        return [leaf.grad, *block.buffers()]

    expected = results(lambda block, h: block(h))
    try:
        got = results(partial(checkpoint, use_reentrant=False))
    except RuntimeError:
        return False
    return all(map(torch.allclose, got, expected))


# %% checkpoint_is_safe: buffer_missed
def checkpoint_is_safe(make_block, x):
    def results(call):
        block, leaf = make_block(), x.clone().requires_grad_()
        torch.manual_seed(0)
        y = call(block, leaf)
        y.backward(torch.randn_like(y))
        return [leaf.grad, *(p.grad for p in block.parameters() if p.requires_grad)]

    expected = results(lambda block, h: block(h))
    try:
        got = results(partial(checkpoint, use_reentrant=False))
    except RuntimeError:
        return False
    return all(map(torch.allclose, got, expected))


# %% checkpoint_is_safe: error_not_caught
def checkpoint_is_safe(make_block, x):
    def results(call):
        block, leaf = make_block(), x.clone().requires_grad_()
        torch.manual_seed(0)
        y = call(block, leaf)
        y.backward(torch.randn_like(y))
        return [leaf.grad, *(p.grad for p in block.parameters() if p.requires_grad), *block.buffers()]

    expected = results(lambda block, h: block(h))
    try:
        got = results(partial(checkpoint, use_reentrant=False))
    except ValueError:
        return False
    return all(map(torch.allclose, got, expected))


# %% checkpoint_is_safe: error_missed
def checkpoint_is_safe(make_block, x):
    def results(call):
        block, leaf = make_block(), x.clone().requires_grad_()
        torch.manual_seed(0)
        y = call(block, leaf)
        y.backward(torch.randn_like(y))
        return [leaf.grad, *(p.grad for p in block.parameters() if p.requires_grad), *block.buffers()]

    expected = results(lambda block, h: block(h))
    try:
        got = results(partial(checkpoint, use_reentrant=False))
    except RuntimeError:
        return True
    return all(map(torch.allclose, got, expected))


# %% checkpoint_is_safe: reentrant
def checkpoint_is_safe(make_block, x):
    def results(call):
        block, leaf = make_block(), x.clone().requires_grad_()
        torch.manual_seed(0)
        y = call(block, leaf)
        y.backward(torch.randn_like(y))
        return [leaf.grad, *(p.grad for p in block.parameters() if p.requires_grad), *block.buffers()]

    expected = results(lambda block, h: block(h))
    try:
        got = results(partial(checkpoint, use_reentrant=True))
    except RuntimeError:
        return False
    return all(map(torch.allclose, got, expected))


# %% checkpoint_is_safe: input_modified
def checkpoint_is_safe(make_block, x):
    def results(call):
        block, leaf = make_block(), x.requires_grad_().clone().detach().requires_grad_()
        torch.manual_seed(0)
        y = call(block, leaf)
        y.backward(torch.randn_like(y))
        return [leaf.grad, *(p.grad for p in block.parameters() if p.requires_grad), *block.buffers()]

    expected = results(lambda block, h: block(h))
    try:
        got = results(partial(checkpoint, use_reentrant=False))
    except RuntimeError:
        return False
    return all(map(torch.allclose, got, expected))


# %% checkpoint_is_safe: not_checkpointed
def checkpoint_is_safe(make_block, x):
    return True


# %% noisy_layers: passed
def noisy_layers(layers, x, generator, norms):
    for layer in layers:
        with torch.no_grad():
            norms += [torch.linalg.vector_norm(x)]
        x = checkpoint(layer, x * torch.rand(x.shape, generator=generator).to(x), use_reentrant=False)
    return x


# %% noisy_layers: passed
# Draws the noise again from a copy of the generator, so that it need not be kept.
def noisy_layers(layers, x, generator, norms):
    def block(layer, h, state):
        private = torch.Generator()
        private.set_state(state)
        return layer(h * torch.rand(h.shape, generator=private).to(h))

    for layer in layers:
        norms.append(float(x.detach().norm()))
        state = generator.get_state()
        torch.rand(x.shape, generator=generator)
        x = checkpoint(block, layer, x, state, use_reentrant=False)
    return x


# %% noisy_layers: not_checkpointed
def noisy_layers(layers, x, generator, norms):
    def block(layer, h, noise):
        return layer(h * noise)

    for layer in layers:
        norms.append(x.detach().norm().item())
        noise = torch.rand(x.shape, generator=generator).to(x)
        x = block(layer, x, noise)
    return x


# %% noisy_layers: second_run_differs
# The second run reads the last layer's noise.
def noisy_layers(layers, x, generator, norms):
    def block(layer, h):
        return layer(h * noise)

    for layer in layers:
        norms.append(x.detach().norm().item())
        noise = torch.rand(x.shape, generator=generator).to(x)
        x = checkpoint(block, layer, x, use_reentrant=False)
    return x


# %% noisy_layers: layer_mixed_up
# The second run reads the last layer.
def noisy_layers(layers, x, generator, norms):
    def block(h, noise):
        return layer(h * noise)

    for layer in layers:
        norms.append(x.detach().norm().item())
        noise = torch.rand(x.shape, generator=generator).to(x)
        x = checkpoint(block, x, noise, use_reentrant=False)
    return x


# %% noisy_layers: logged_twice
def noisy_layers(layers, x, generator, norms):
    def block(layer, h, noise):
        norms.append(h.detach().norm().item())
        return layer(h * noise)

    for layer in layers:
        noise = torch.rand(x.shape, generator=generator).to(x)
        x = checkpoint(block, layer, x, noise, use_reentrant=False)
    return x


# %% noisy_layers: result_changed
# The default generator is restored, but it gives other noise.
def noisy_layers(layers, x, generator, norms):
    def block(layer, h, noise):
        return layer(h * noise)

    for layer in layers:
        norms.append(x.detach().norm().item())
        noise = torch.rand(x.shape).to(x)
        x = checkpoint(block, layer, x, noise, use_reentrant=False)
    return x


# %% noisy_layers: graph_cut
def noisy_layers(layers, x, generator, norms):
    def block(layer, h, noise):
        return layer(h * noise)

    for layer in layers:
        norms.append(x.detach().norm().item())
        noise = torch.rand(x.shape, generator=generator).to(x)
        x = checkpoint(block, layer, x, noise, use_reentrant=True)
    return x


# %% noisy_layers: wrong_log
def noisy_layers(layers, x, generator, norms):
    def block(layer, h, noise):
        return layer(h * noise)

    for layer in layers:
        noise = torch.rand(x.shape, generator=generator).to(x)
        x = checkpoint(block, layer, x, noise, use_reentrant=False)
    return x


# %% noisy_layers: generator_moved
# Rewinds the caller's generator in each second run.
def noisy_layers(layers, x, generator, norms):
    def block(layer, h, state):
        generator.set_state(state)
        return layer(h * torch.rand(h.shape, generator=generator).to(h))

    for layer in layers:
        norms.append(x.detach().norm().item())
        x = checkpoint(block, layer, x, generator.get_state(), use_reentrant=False)
    return x


# %% distances_in_float32: passed
class SquaredDistances(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu", cast_inputs=torch.float32)
    def forward(ctx, x, centres):
        ctx.save_for_backward(x, centres)
        return x.square().sum(1)[:, None] + centres.square().sum(1) - 2 * x @ centres.T

    @staticmethod
    @torch.amp.custom_bwd(device_type="cpu")
    def backward(ctx, grad_y):
        x, centres = ctx.saved_tensors
        grad_x = 2 * (grad_y.sum(1)[:, None] * x - grad_y @ centres)
        grad_centres = 2 * (grad_y.sum(0)[:, None] * centres - grad_y.T @ x)
        return grad_x, grad_centres


# %% distances_in_float32: passed
# Saves the 16-bit input, and converts it in each pass.
class SquaredDistances(torch.autograd.Function):
    @staticmethod
    @torch.autocast("cpu", enabled=False)
    def forward(ctx, x, centres):
        ctx.save_for_backward(x, centres)
        x = x.to(centres.dtype)
        return x.square().sum(1)[:, None] + centres.square().sum(1) - 2 * x @ centres.T

    @staticmethod
    @torch.autocast("cpu", enabled=False)
    def backward(ctx, grad_y):
        x, centres = ctx.saved_tensors
        x = x.to(centres.dtype)
        grad_x = 2 * (grad_y.sum(1)[:, None] * x - grad_y @ centres)
        grad_centres = 2 * (grad_y.sum(0)[:, None] * centres - grad_y.T @ x)
        return grad_x, grad_centres


# %% distances_in_float32: forward_in_16_bits
# The decorators alone keep autocast on.
class SquaredDistances(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu")
    def forward(ctx, x, centres):
        ctx.save_for_backward(x, centres)
        return x.square().sum(1)[:, None] + centres.square().sum(1) - 2 * x @ centres.T

    @staticmethod
    @torch.amp.custom_bwd(device_type="cpu")
    def backward(ctx, grad_y):
        x, centres = ctx.saved_tensors
        grad_x = 2 * (grad_y.sum(1)[:, None] * x - grad_y @ centres)
        grad_centres = 2 * (grad_y.sum(0)[:, None] * centres - grad_y.T @ x)
        return grad_x, grad_centres


# %% distances_in_float32: forward_in_16_bits
# The decorators name another device.
class SquaredDistances(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cuda", cast_inputs=torch.float32)
    def forward(ctx, x, centres):
        ctx.save_for_backward(x, centres)
        return x.square().sum(1)[:, None] + centres.square().sum(1) - 2 * x @ centres.T

    @staticmethod
    @torch.amp.custom_bwd(device_type="cuda")
    def backward(ctx, grad_y):
        x, centres = ctx.saved_tensors
        grad_x = 2 * (grad_y.sum(1)[:, None] * x - grad_y @ centres)
        grad_centres = 2 * (grad_y.sum(0)[:, None] * centres - grad_y.T @ x)
        return grad_x, grad_centres


# %% distances_in_float32: forward_in_16_bits
# Autocast converts it back.
class SquaredDistances(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, centres):
        x = x.float()
        ctx.save_for_backward(x, centres)
        return x.square().sum(1)[:, None] + centres.square().sum(1) - 2 * x @ centres.T

    @staticmethod
    def backward(ctx, grad_y):
        x, centres = ctx.saved_tensors
        grad_x = 2 * (grad_y.sum(1)[:, None] * x - grad_y @ centres)
        grad_centres = 2 * (grad_y.sum(0)[:, None] * centres - grad_y.T @ x)
        return grad_x, grad_centres


# %% distances_in_float32: forward_in_16_bits
# Hides the negative results.
class SquaredDistances(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, centres):
        ctx.save_for_backward(x, centres)
        return (x.square().sum(1)[:, None] + centres.square().sum(1) - 2 * x @ centres.T).clamp(min=0)

    @staticmethod
    def backward(ctx, grad_y):
        x, centres = ctx.saved_tensors
        grad_x = 2 * (grad_y.sum(1)[:, None] * x - grad_y @ centres)
        grad_centres = 2 * (grad_y.sum(0)[:, None] * centres - grad_y.T @ x)
        return grad_x, grad_centres


# %% distances_in_float32: backward_in_16_bits
class SquaredDistances(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu", cast_inputs=torch.float32)
    def forward(ctx, x, centres):
        ctx.save_for_backward(x, centres)
        return x.square().sum(1)[:, None] + centres.square().sum(1) - 2 * x @ centres.T

    @staticmethod
    def backward(ctx, grad_y):
        x, centres = ctx.saved_tensors
        grad_x = 2 * (grad_y.sum(1)[:, None] * x - grad_y @ centres)
        grad_centres = 2 * (grad_y.sum(0)[:, None] * centres - grad_y.T @ x)
        return grad_x, grad_centres


# %% distances_in_float32: dtypes_mixed
class SquaredDistances(torch.autograd.Function):
    @staticmethod
    @torch.autocast("cpu", enabled=False)
    def forward(ctx, x, centres):
        ctx.save_for_backward(x, centres)
        return x.square().sum(1)[:, None] + centres.square().sum(1) - 2 * x @ centres.T

    @staticmethod
    @torch.autocast("cpu", enabled=False)
    def backward(ctx, grad_y):
        x, centres = ctx.saved_tensors
        grad_x = 2 * (grad_y.sum(1)[:, None] * x - grad_y @ centres)
        grad_centres = 2 * (grad_y.sum(0)[:, None] * centres - grad_y.T @ x)
        return grad_x, grad_centres


# %% distances_in_float32: dtypes_mixed
# Converts x only after it is saved.
class SquaredDistances(torch.autograd.Function):
    @staticmethod
    @torch.autocast("cpu", enabled=False)
    def forward(ctx, x, centres):
        ctx.save_for_backward(x, centres)
        x = x.float()
        return x.square().sum(1)[:, None] + centres.square().sum(1) - 2 * x @ centres.T

    @staticmethod
    @torch.autocast("cpu", enabled=False)
    def backward(ctx, grad_y):
        x, centres = ctx.saved_tensors
        grad_x = 2 * (grad_y.sum(1)[:, None] * x - grad_y @ centres)
        grad_centres = 2 * (grad_y.sum(0)[:, None] * centres - grad_y.T @ x)
        return grad_x, grad_centres


# %% distances_in_float32: autocast_left_off
class SquaredDistances(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, centres):
        torch.set_autocast_enabled("cpu", False)
        ctx.save_for_backward(x, centres)
        return x.square().sum(1)[:, None] + centres.square().sum(1) - 2 * x @ centres.T

    @staticmethod
    def backward(ctx, grad_y):
        x, centres = ctx.saved_tensors
        grad_x = 2 * (grad_y.sum(1)[:, None] * x - grad_y @ centres)
        grad_centres = 2 * (grad_y.sum(0)[:, None] * centres - grad_y.T @ x)
        return grad_x, grad_centres


# %% distances_in_float32: passed
# Uses no operator that autocast converts.
class SquaredDistances(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, centres):
        ctx.save_for_backward(x, centres)
        return (x.float()[:, None] - centres).square().sum(2)

    @staticmethod
    def backward(ctx, grad_y):
        x, centres = ctx.saved_tensors
        parts = 2 * grad_y[..., None] * (x.float()[:, None] - centres)
        return parts.sum(1), -parts.sum(0)


# %% scaled_step: passed
# Divides the gradients and not the losses, and clears them at the end.
def scaled_step(model, batches, optimizer, scaler, max_norm):
    for batch in batches:
        scaler.scale(model(batch)).backward()
    scaler.unscale_(optimizer)
    for p in model.parameters():
        p.grad /= len(batches)
    norm = float(torch.nn.utils.clip_grad_norm_(model.parameters(), max_norm=max_norm))
    scaler.step(optimizer)
    scaler.update()
    model.zero_grad()
    return norm


# %% scaled_step: passed
# Scales the limit, and lets step unscale.
def scaled_step(model, batches, optimizer, scaler, max_norm):
    optimizer.zero_grad()
    for batch in batches:
        scaler.scale(model(batch) / len(batches)).backward()
    scale = scaler.get_scale()
    norm = clip_grad_norm_(model.parameters(), max_norm * scale) / scale
    scaler.step(optimizer)
    scaler.update()
    return norm


# %% scaled_step: step_too_small
def scaled_step(model, batches, optimizer, scaler, max_norm):
    optimizer.zero_grad()
    for batch in batches:
        scaler.scale(model(batch) / len(batches)).backward()
    norm = clip_grad_norm_(model.parameters(), max_norm)
    scaler.step(optimizer)
    scaler.update()
    return norm


# %% scaled_step: step_too_small
# Divides by hand, so step divides again.
def scaled_step(model, batches, optimizer, scaler, max_norm):
    optimizer.zero_grad()
    for batch in batches:
        scaler.scale(model(batch) / len(batches)).backward()
    for p in model.parameters():
        p.grad /= scaler.get_scale()
    norm = clip_grad_norm_(model.parameters(), max_norm)
    scaler.step(optimizer)
    scaler.update()
    return norm


# %% scaled_step: unscaled_twice
def scaled_step(model, batches, optimizer, scaler, max_norm):
    optimizer.zero_grad()
    for batch in batches:
        scaler.scale(model(batch) / len(batches)).backward()
        scaler.unscale_(optimizer)
        norm = clip_grad_norm_(model.parameters(), max_norm)
    scaler.step(optimizer)
    scaler.update()
    return norm


# %% scaled_step: unscaled_late
def scaled_step(model, batches, optimizer, scaler, max_norm):
    optimizer.zero_grad()
    for batch in batches:
        scaler.scale(model(batch) / len(batches)).backward()
    scaler.step(optimizer)
    scaler.unscale_(optimizer)
    norm = clip_grad_norm_(model.parameters(), max_norm)
    scaler.update()
    return norm


# %% scaled_step: not_clipped
def scaled_step(model, batches, optimizer, scaler, max_norm):
    optimizer.zero_grad()
    for batch in batches:
        scaler.scale(model(batch) / len(batches)).backward()
    scaler.unscale_(optimizer)
    scaler.step(optimizer)
    norm = clip_grad_norm_(model.parameters(), max_norm)
    scaler.update()
    return norm


# %% scaled_step: norm_scaled
def scaled_step(model, batches, optimizer, scaler, max_norm):
    optimizer.zero_grad()
    for batch in batches:
        scaler.scale(model(batch) / len(batches)).backward()
    norm = clip_grad_norm_(model.parameters(), max_norm * scaler.get_scale())
    scaler.step(optimizer)
    scaler.update()
    return norm


# %% scaled_step: clipped_each_batch
def scaled_step(model, batches, optimizer, scaler, max_norm):
    optimizer.zero_grad()
    for batch in batches:
        scaler.scale(model(batch) / len(batches)).backward()
        norm = clip_grad_norm_(model.parameters(), max_norm * scaler.get_scale()) / scaler.get_scale()
    scaler.step(optimizer)
    scaler.update()
    return norm


# %% scaled_step: overflow_not_skipped
def scaled_step(model, batches, optimizer, scaler, max_norm):
    optimizer.zero_grad()
    for batch in batches:
        scaler.scale(model(batch) / len(batches)).backward()
    scaler.unscale_(optimizer)
    norm = clip_grad_norm_(model.parameters(), max_norm)
    optimizer.step()
    scaler.update()
    return norm


# %% scaled_step: scale_not_updated
def scaled_step(model, batches, optimizer, scaler, max_norm):
    optimizer.zero_grad()
    for batch in batches:
        scaler.scale(model(batch) / len(batches)).backward()
    scaler.unscale_(optimizer)
    norm = clip_grad_norm_(model.parameters(), max_norm)
    scaler.step(optimizer)
    return norm


# %% scaled_step: loss_not_scaled
# Removes the scaler.
def scaled_step(model, batches, optimizer, scaler, max_norm):
    optimizer.zero_grad()
    for batch in batches:
        (model(batch) / len(batches)).backward()
    norm = clip_grad_norm_(model.parameters(), max_norm)
    optimizer.step()
    return norm


# %% scaled_step: not_accumulated_in_turn
def scaled_step(model, batches, optimizer, scaler, max_norm):
    optimizer.zero_grad()
    scaler.scale(sum(map(model, batches)) / len(batches)).backward()
    scaler.unscale_(optimizer)
    norm = clip_grad_norm_(model.parameters(), max_norm)
    scaler.step(optimizer)
    scaler.update()
    return norm


# %% scaled_step: losses_summed
def scaled_step(model, batches, optimizer, scaler, max_norm):
    optimizer.zero_grad()
    for batch in batches:
        scaler.scale(model(batch)).backward()
    scaler.unscale_(optimizer)
    norm = clip_grad_norm_(model.parameters(), max_norm)
    scaler.step(optimizer)
    scaler.update()
    return norm


# %% scaled_step: last_batch_only
def scaled_step(model, batches, optimizer, scaler, max_norm):
    for batch in batches:
        optimizer.zero_grad()
        scaler.scale(model(batch) / len(batches)).backward()
    scaler.unscale_(optimizer)
    norm = clip_grad_norm_(model.parameters(), max_norm)
    scaler.step(optimizer)
    scaler.update()
    return norm


# %% scaled_step: norm_after_clipping
def scaled_step(model, batches, optimizer, scaler, max_norm):
    optimizer.zero_grad()
    for batch in batches:
        scaler.scale(model(batch) / len(batches)).backward()
    scaler.unscale_(optimizer)
    norm = clip_grad_norm_(model.parameters(), max_norm)
    scaler.step(optimizer)
    scaler.update()
    return norm.clamp(max=max_norm)


# %% scaled_step: old_gradient_kept
def scaled_step(model, batches, optimizer, scaler, max_norm):
    for batch in batches:
        scaler.scale(model(batch) / len(batches)).backward()
    scaler.unscale_(optimizer)
    norm = clip_grad_norm_(model.parameters(), max_norm)
    scaler.step(optimizer)
    scaler.update()
    return norm


# %% add_missing_parameters: passed
def add_missing_parameters(model, optimizer):
    names, new = [], []
    for name, p in model.named_parameters():
        if p.requires_grad and not any(p is q for g in optimizer.param_groups for q in g["params"]):
            names.append(name)
            new.append(p)
    if new:
        optimizer.add_param_group(dict(params=new, lr=optimizer.defaults["lr"]))
    return names


# %% add_missing_parameters: passed
def add_missing_parameters(model, optimizer):
    held = {id(p) for group in optimizer.param_groups for p in group["params"]}
    names = [name for name, p in model.named_parameters() if p.requires_grad and id(p) not in held]
    if names:
        optimizer.add_param_group({"params": map(model.get_parameter, names)})
    return names


# %% add_missing_parameters: values_compared
def add_missing_parameters(model, optimizer):
    held = [p for group in optimizer.param_groups for p in group["params"]]
    names = [name for name, p in model.named_parameters() if p.requires_grad and p not in held]
    if names:
        optimizer.add_param_group({"params": map(model.get_parameter, names)})
    return names


# %% add_missing_parameters: already_held
def add_missing_parameters(model, optimizer):
    held = {id(p) for group in optimizer.param_groups[:1] for p in group["params"]}
    names = [name for name, p in model.named_parameters() if p.requires_grad and id(p) not in held]
    if names:
        optimizer.add_param_group({"params": map(model.get_parameter, names)})
    return names


# %% add_missing_parameters: parameter_missed
# Compares memory addresses.
def add_missing_parameters(model, optimizer):
    held = {p.data_ptr() for group in optimizer.param_groups for p in group["params"]}
    names = [name for name, p in model.named_parameters() if p.requires_grad and p.data_ptr() not in held]
    if names:
        optimizer.add_param_group({"params": map(model.get_parameter, names)})
    return names


# %% add_missing_parameters: frozen_added
def add_missing_parameters(model, optimizer):
    held = {id(p) for group in optimizer.param_groups for p in group["params"]}
    names = [name for name, p in model.named_parameters() if id(p) not in held]
    if names:
        optimizer.add_param_group({"params": map(model.get_parameter, names)})
    return names


# %% add_missing_parameters: empty_group
def add_missing_parameters(model, optimizer):
    held = {id(p) for group in optimizer.param_groups for p in group["params"]}
    names = [name for name, p in model.named_parameters() if p.requires_grad and id(p) not in held]
    optimizer.add_param_group({"params": map(model.get_parameter, names)})
    return names


# %% add_missing_parameters: several_groups
def add_missing_parameters(model, optimizer):
    held = {id(p) for group in optimizer.param_groups for p in group["params"]}
    names = [name for name, p in model.named_parameters() if p.requires_grad and id(p) not in held]
    for name in names:
        optimizer.add_param_group({"params": model.get_parameter(name)})
    return names


# %% add_missing_parameters: optimizer_changed
def add_missing_parameters(model, optimizer):
    held = {id(p) for group in optimizer.param_groups for p in group["params"]}
    names = [name for name, p in model.named_parameters() if p.requires_grad and id(p) not in held]
    if names:
        optimizer.param_groups[0]["params"] += map(model.get_parameter, names)
    return names


# %% add_missing_parameters: not_added
# Makes a new optimizer, which the caller never gets.
def add_missing_parameters(model, optimizer):
    held = {id(p) for group in optimizer.param_groups for p in group["params"]}
    names = [name for name, p in model.named_parameters() if p.requires_grad and id(p) not in held]
    if names:
        optimizer = torch.optim.SGD(model.parameters(), **optimizer.defaults)
    return names


# %% add_missing_parameters: wrong_settings
def add_missing_parameters(model, optimizer):
    held = {id(p) for group in optimizer.param_groups for p in group["params"]}
    names = [name for name, p in model.named_parameters() if p.requires_grad and id(p) not in held]
    if names:
        optimizer.add_param_group(
            {"params": map(model.get_parameter, names), "lr": optimizer.param_groups[0]["lr"]}
        )
    return names


# %% add_missing_parameters: wrong_names
def add_missing_parameters(model, optimizer):
    held = {id(p) for group in optimizer.param_groups for p in group["params"]}
    names = [name for name, p in model.named_parameters() if p.requires_grad and id(p) not in held]
    if names:
        optimizer.add_param_group({"params": map(model.get_parameter, names)})
    return sorted(names)


# %% train_and_log: passed
def train_and_log(model, batches, optimizer):
    losses, examples = [], []
    for x, target in batches:
        output = model(x)
        loss = (output - target).square().mean()
        losses.append(loss.item())
        examples.append(output[0].tolist())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return torch.tensor(losses), torch.tensor(examples)


# %% train_and_log: passed
def train_and_log(model, batches, optimizer):
    losses, examples = torch.zeros(len(batches)), []
    for step, (x, target) in enumerate(batches):
        optimizer.zero_grad()
        output = model(x)
        loss = F.mse_loss(output, target)
        loss.backward()
        optimizer.step()
        with torch.no_grad():
            losses[step] = loss
            examples.append(output[0].clone())
    return losses, torch.stack(examples)


# %% train_and_log: passed
# Indexing with a list makes a copy.
def train_and_log(model, batches, optimizer):
    losses, examples = torch.zeros(len(batches)), []
    for step, (x, target) in enumerate(batches):
        optimizer.zero_grad()
        output = model(x)
        loss = F.mse_loss(output, target)
        loss.backward()
        optimizer.step()
        losses[step] = loss.detach()
        examples.append(output.detach()[[0]])
    return losses, torch.cat(examples)


# %% train_and_log: graph_kept
# Detaches only at the end.
def train_and_log(model, batches, optimizer):
    losses, examples = torch.zeros(len(batches)), []
    for step, (x, target) in enumerate(batches):
        optimizer.zero_grad()
        output = model(x)
        loss = F.mse_loss(output, target)
        loss.backward()
        optimizer.step()
        losses[step] = loss
        examples.append(output[0].detach().clone())
    return losses.detach(), torch.stack(examples)


# %% train_and_log: graph_kept
# A clone is in the graph.
def train_and_log(model, batches, optimizer):
    losses, examples = torch.zeros(len(batches)), []
    for step, (x, target) in enumerate(batches):
        optimizer.zero_grad()
        output = model(x)
        loss = F.mse_loss(output, target)
        loss.backward()
        optimizer.step()
        losses[step] = loss.detach()
        examples.append(output[0].clone())
    return losses, torch.stack(examples)


# %% train_and_log: output_kept
def train_and_log(model, batches, optimizer):
    losses, examples = torch.zeros(len(batches)), []
    for step, (x, target) in enumerate(batches):
        optimizer.zero_grad()
        output = model(x)
        loss = F.mse_loss(output, target)
        loss.backward()
        optimizer.step()
        losses[step] = loss.detach()
        examples.append(output[0].detach())
    return losses, torch.stack(examples)


# %% train_and_log: output_kept
# The row is already contiguous, so no copy is made.
def train_and_log(model, batches, optimizer):
    losses, examples = torch.zeros(len(batches)), []
    for step, (x, target) in enumerate(batches):
        optimizer.zero_grad()
        output = model(x)
        loss = F.mse_loss(output, target)
        loss.backward()
        optimizer.step()
        losses[step] = loss.detach()
        examples.append(output[0].detach().contiguous())
    return losses, torch.stack(examples)


# %% train_and_log: output_kept
# A view of a copy of the whole output.
def train_and_log(model, batches, optimizer):
    losses, examples = torch.zeros(len(batches)), []
    for step, (x, target) in enumerate(batches):
        optimizer.zero_grad()
        output = model(x)
        loss = F.mse_loss(output, target)
        loss.backward()
        optimizer.step()
        losses[step] = loss.detach()
        examples.append(output.detach().clone()[0])
    return losses, torch.stack(examples)


# %% train_and_log: training_changed
def train_and_log(model, batches, optimizer):
    losses, examples = torch.zeros(len(batches)), []
    for step, (x, target) in enumerate(batches):
        output = model(x)
        loss = F.mse_loss(output, target)
        loss.backward()
        optimizer.step()
        losses[step] = loss.detach()
        examples.append(output[0].detach().clone())
    return losses, torch.stack(examples)


# %% layer_outputs: passed
# Keeps the original, and gives the model the copy.
def layer_outputs(model, layer, x):
    kept = []

    def hook(module, args, output):
        kept.append(output)
        return output.clone()

    with layer.register_forward_hook(hook):
        y = model(x)
    return y, kept


# %% layer_outputs: passed
def layer_outputs(model, layer, x):
    outputs = []
    handle = layer.register_forward_hook(lambda module, inputs, output: outputs.append(output * 1))
    try:
        y = model(x)
    except BaseException:
        handle.remove()
        raise
    handle.remove()
    return y, outputs


# %% layer_outputs: output_overwritten
def layer_outputs(model, layer, x):
    outputs = []
    handle = layer.register_forward_hook(lambda module, inputs, output: outputs.append(output))
    try:
        y = model(x)
    finally:
        handle.remove()
    return y, outputs


# %% layer_outputs: output_overwritten
def layer_outputs(model, layer, x):
    outputs = []
    handle = layer.register_forward_hook(lambda module, inputs, output: outputs.append(output.detach()))
    try:
        y = model(x)
    finally:
        handle.remove()
    return y, outputs


# %% layer_outputs: output_overwritten
# Copies after the model has run.
def layer_outputs(model, layer, x):
    outputs = []
    handle = layer.register_forward_hook(lambda module, inputs, output: outputs.append(output))
    try:
        y = model(x)
    finally:
        handle.remove()
    return y, [output.clone() for output in outputs]


# %% layer_outputs: output_detached
def layer_outputs(model, layer, x):
    outputs = []
    handle = layer.register_forward_hook(
        lambda module, inputs, output: outputs.append(output.detach().clone())
    )
    try:
        y = model(x)
    finally:
        handle.remove()
    return y, outputs


# %% layer_outputs: output_detached
# A new leaf requires grad, but leads nowhere.
def layer_outputs(model, layer, x):
    outputs = []
    handle = layer.register_forward_hook(
        lambda module, inputs, output: outputs.append(output.detach().clone().requires_grad_())
    )
    try:
        y = model(x)
    finally:
        handle.remove()
    return y, outputs


# %% layer_outputs: hook_left
def layer_outputs(model, layer, x):
    outputs = []
    handle = layer.register_forward_hook(lambda module, inputs, output: outputs.append(output.clone()))
    y = model(x)
    return y, outputs


# %% layer_outputs: hook_left_after_error
def layer_outputs(model, layer, x):
    outputs = []
    handle = layer.register_forward_hook(lambda module, inputs, output: outputs.append(output.clone()))
    y = model(x)
    handle.remove()
    return y, outputs


# %% layer_outputs: other_hook_removed
def layer_outputs(model, layer, x):
    outputs = []
    handle = layer.register_forward_hook(lambda module, inputs, output: outputs.append(output.clone()))
    try:
        y = model(x)
    finally:
        layer._forward_hooks.clear()
    return y, outputs


# %% layer_outputs: error_hidden
def layer_outputs(model, layer, x):
    outputs = []
    handle = layer.register_forward_hook(lambda module, inputs, output: outputs.append(output.clone()))
    try:
        y = model(x)
    except RuntimeError:
        y = None
    finally:
        handle.remove()
    return y, outputs


# %% layer_outputs: wrong_count
def layer_outputs(model, layer, x):
    outputs = []
    handle = layer.register_forward_hook(lambda module, inputs, output: outputs.append(output.clone()))
    try:
        y = model(x)
    finally:
        handle.remove()
    return y, outputs[-1:]


# %% layer_outputs: run_again
def layer_outputs(model, layer, x):
    outputs = []
    handle = layer.register_forward_hook(lambda module, inputs, output: outputs.append(output.clone()))
    try:
        y = model(x)
    finally:
        handle.remove()
    return model(x), outputs


# %% ddp_outcomes: passed
ddp_outcomes = dict(
    second_output="Unfinished",
    times_zero="Trains",
    detached="Unfinished",
    one_reentrant="Trains",
    reentrant_and_plain="Twice",
    non_reentrant_and_plain="Trains",
)


# %% ddp_outcomes: passed
ddp_outcomes = dict.fromkeys(ddp_programs, "trains")
ddp_outcomes.update(second_output="unfinished", detached="unfinished", reentrant_and_plain="twice")


# %% ddp_outcomes: wrong_prediction
# Takes a layer that ran for one that backward reaches.
ddp_outcomes = {
    "second_output": "trains",
    "times_zero": "trains",
    "detached": "unfinished",
    "one_reentrant": "trains",
    "reentrant_and_plain": "twice",
    "non_reentrant_and_plain": "trains",
}


# %% ddp_outcomes: wrong_prediction
# Takes a gradient of zero for no gradient.
ddp_outcomes = {
    "second_output": "unfinished",
    "times_zero": "unfinished",
    "detached": "unfinished",
    "one_reentrant": "trains",
    "reentrant_and_plain": "twice",
    "non_reentrant_and_plain": "trains",
}


# %% ddp_outcomes: wrong_prediction
# Counts uses, and not backward passes.
ddp_outcomes = {
    "second_output": "unfinished",
    "times_zero": "trains",
    "detached": "unfinished",
    "one_reentrant": "twice",
    "reentrant_and_plain": "twice",
    "non_reentrant_and_plain": "trains",
}


# %% ddp_outcomes: wrong_prediction
# Takes every recomputation for a backward pass.
ddp_outcomes = {
    "second_output": "unfinished",
    "times_zero": "trains",
    "detached": "unfinished",
    "one_reentrant": "trains",
    "reentrant_and_plain": "twice",
    "non_reentrant_and_plain": "twice",
}


# %% ddp_outcomes: unknown_outcome
ddp_outcomes = {
    "second_output": "unfinished",
    "times_zero": "trains",
    "detached": "unused",
    "one_reentrant": "trains",
    "reentrant_and_plain": "twice",
    "non_reentrant_and_plain": "trains",
}


# %% gather_rows: passed
class GatherRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, dist):
        ctx.dist = dist
        parts = [x.new_empty(x.shape) for _ in range(dist.get_world_size())]
        dist.all_gather(parts, x.contiguous())
        return torch.cat(parts)

    @staticmethod
    def backward(ctx, grad_y):
        dist = ctx.dist
        rank, count = dist.get_rank(), dist.get_world_size()
        blocks = [block.contiguous() for block in grad_y.chunk(count)]
        grad_x = torch.empty_like(blocks[rank])
        dist.reduce_scatter(output=grad_x, input_list=blocks, op=dist.ReduceOp.SUM)
        return grad_x, None


# %% gather_rows: passed
class GatherRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, dist):
        ctx.dist = dist
        parts = [x.new_empty(x.shape) for _ in range(dist.get_world_size())]
        dist.all_gather(parts, x.contiguous())
        return torch.cat(parts)

    @staticmethod
    def backward(ctx, grad_y):
        dist = ctx.dist
        rank, count = dist.get_rank(), dist.get_world_size()
        everyones = [grad_y.new_zeros(grad_y.shape) for _ in range(count)]
        dist.all_gather(tensor_list=everyones, tensor=grad_y.contiguous())
        rows = len(grad_y) // count
        return sum(everyones)[rank * rows : (rank + 1) * rows], None


# %% gather_rows: passed
# Uses the real ReduceOp.
class GatherRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, dist):
        ctx.dist = dist
        parts = [x.new_empty(x.shape) for _ in range(dist.get_world_size())]
        dist.all_gather(parts, x.contiguous())
        return torch.cat(parts)

    @staticmethod
    def backward(ctx, grad_y):
        dist = ctx.dist
        rank, count = dist.get_rank(), dist.get_world_size()
        blocks = torch.stack(grad_y.chunk(count))
        dist.all_reduce(blocks, op=torch.distributed.ReduceOp.SUM, async_op=True).wait()
        return blocks[rank], None


# %% gather_rows: passed
class GatherRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, dist):
        ctx.dist = dist
        parts = [x.new_empty(x.shape) for _ in range(dist.get_world_size())]
        dist.all_gather(parts, x.contiguous())
        return torch.cat(parts)

    @staticmethod
    def backward(ctx, grad_y):
        dist = ctx.dist
        rank, count = dist.get_rank(), dist.get_world_size()
        total = grad_y.clone()
        dist.all_reduce(total)
        return total.chunk(count)[rank], None


# %% gather_rows: not_summed
class GatherRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, dist):
        ctx.dist = dist
        parts = [x.new_empty(x.shape) for _ in range(dist.get_world_size())]
        dist.all_gather(parts, x.contiguous())
        return torch.cat(parts)

    @staticmethod
    def backward(ctx, grad_y):
        dist = ctx.dist
        rank, count = dist.get_rank(), dist.get_world_size()
        total = grad_y.clone()
        return total.chunk(count)[rank], None


# %% gather_rows: not_summed
# Right only if every process has the same loss.
class GatherRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, dist):
        ctx.dist = dist
        parts = [x.new_empty(x.shape) for _ in range(dist.get_world_size())]
        dist.all_gather(parts, x.contiguous())
        return torch.cat(parts)

    @staticmethod
    def backward(ctx, grad_y):
        dist = ctx.dist
        rank, count = dist.get_rank(), dist.get_world_size()
        total = grad_y.clone()
        total *= count
        return total.chunk(count)[rank], None


# %% gather_rows: sliced_first
class GatherRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, dist):
        ctx.dist = dist
        parts = [x.new_empty(x.shape) for _ in range(dist.get_world_size())]
        dist.all_gather(parts, x.contiguous())
        return torch.cat(parts)

    @staticmethod
    def backward(ctx, grad_y):
        dist = ctx.dist
        rank, count = dist.get_rank(), dist.get_world_size()
        total = grad_y.chunk(count)[rank].clone()
        dist.all_reduce(total)
        return total, None


# %% gather_rows: averaged
class GatherRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, dist):
        ctx.dist = dist
        parts = [x.new_empty(x.shape) for _ in range(dist.get_world_size())]
        dist.all_gather(parts, x.contiguous())
        return torch.cat(parts)

    @staticmethod
    def backward(ctx, grad_y):
        dist = ctx.dist
        rank, count = dist.get_rank(), dist.get_world_size()
        total = grad_y.clone()
        dist.all_reduce(total)
        return total.chunk(count)[rank] / count, None


# %% gather_rows: rank_ignored
class GatherRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, dist):
        ctx.dist = dist
        parts = [x.new_empty(x.shape) for _ in range(dist.get_world_size())]
        dist.all_gather(parts, x.contiguous())
        return torch.cat(parts)

    @staticmethod
    def backward(ctx, grad_y):
        dist = ctx.dist
        rank, count = dist.get_rank(), dist.get_world_size()
        total = grad_y.clone()
        dist.all_reduce(total)
        return total.chunk(count)[0], None


# %% gather_rows: wrong_rows
class GatherRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, dist):
        ctx.dist = dist
        parts = [x.new_empty(x.shape) for _ in range(dist.get_world_size())]
        dist.all_gather(parts, x.contiguous())
        return torch.cat(parts)

    @staticmethod
    def backward(ctx, grad_y):
        dist = ctx.dist
        rank, count = dist.get_rank(), dist.get_world_size()
        total = grad_y.clone()
        dist.all_reduce(total)
        return total[rank::count], None


# %% gather_rows: upstream_modified
class GatherRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, dist):
        ctx.dist = dist
        parts = [x.new_empty(x.shape) for _ in range(dist.get_world_size())]
        dist.all_gather(parts, x.contiguous())
        return torch.cat(parts)

    @staticmethod
    def backward(ctx, grad_y):
        dist = ctx.dist
        rank, count = dist.get_rank(), dist.get_world_size()
        total = grad_y.contiguous()
        dist.all_reduce(total)
        return total.chunk(count)[rank], None


# %% gather_rows: wrong_slots
class GatherRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, dist):
        ctx.dist = dist
        parts = [x.new_empty(x.shape) for _ in range(dist.get_world_size())]
        dist.all_gather(parts, x.contiguous())
        return torch.cat(parts)

    @staticmethod
    def backward(ctx, grad_y):
        dist = ctx.dist
        rank, count = dist.get_rank(), dist.get_world_size()
        total = grad_y.clone()
        dist.all_reduce(total)
        return total.chunk(count)[rank]


# %% gather_rows: wrong_shape
class GatherRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, dist):
        ctx.dist = dist
        parts = [x.new_empty(x.shape) for _ in range(dist.get_world_size())]
        dist.all_gather(parts, x.contiguous())
        return torch.cat(parts)

    @staticmethod
    def backward(ctx, grad_y):
        dist = ctx.dist
        rank, count = dist.get_rank(), dist.get_world_size()
        total = grad_y.clone()
        dist.all_reduce(total)
        return total, None


# %% gather_rows: calls_differ
class GatherRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, dist):
        ctx.dist = dist
        parts = [x.new_empty(x.shape) for _ in range(dist.get_world_size())]
        dist.all_gather(parts, x.contiguous())
        return torch.cat(parts)

    @staticmethod
    def backward(ctx, grad_y):
        dist = ctx.dist
        rank, count = dist.get_rank(), dist.get_world_size()
        total = grad_y.clone()
        if rank == 0:
            dist.all_reduce(total)
        return total.chunk(count)[rank], None


# %% gather_rows: real_dist
class GatherRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, dist):
        ctx.dist = dist
        parts = [x.new_empty(x.shape) for _ in range(dist.get_world_size())]
        dist.all_gather(parts, x.contiguous())
        return torch.cat(parts)

    @staticmethod
    def backward(ctx, grad_y):
        dist = ctx.dist
        rank, count = dist.get_rank(), dist.get_world_size()
        total = grad_y.clone()
        torch.distributed.all_reduce(total)
        return total.chunk(count)[rank], None


# %% gather_rows: result_of_collective
# Expects all_reduce to return the sum.
class GatherRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, dist):
        ctx.dist = dist
        parts = [x.new_empty(x.shape) for _ in range(dist.get_world_size())]
        dist.all_gather(parts, x.contiguous())
        return torch.cat(parts)

    @staticmethod
    def backward(ctx, grad_y):
        dist = ctx.dist
        rank, count = dist.get_rank(), dist.get_world_size()
        total = grad_y.clone()
        total = dist.all_reduce(total)
        return total.chunk(count)[rank], None


# %% noisy_layers: second_run_differs
# Block closes over the loop variable noise, so every second run uses the last layer's noise.
def noisy_layers(layers, x, generator, norms):
    def block(layer, h):
        return layer(h * noise)

    for layer in layers:
        norms.append(x.detach().norm())
        noise = torch.rand(x.shape, generator=generator).to(x)
        x = checkpoint(block, layer, x, use_reentrant=False)
    return x


# %% noisy_layers: logged_twice
# Moved the noise out but left norms.append inside the checkpoint.
def noisy_layers(layers, x, generator, norms):
    def block(layer, h, noise):
        norms.append(h.detach().norm())
        return layer(h * noise)

    for layer in layers:
        noise = torch.rand(x.shape, generator=generator).to(x)
        x = checkpoint(block, layer, x, noise, use_reentrant=False)
    return x


# %% noisy_layers: generator_moved
# Restores the shared generator inside the block, so backward leaves it in an earlier state.
def noisy_layers(layers, x, generator, norms):
    def block(layer, h, state):
        generator.set_state(state)
        noise = torch.rand(h.shape, generator=generator).to(h)
        return layer(h * noise)

    for layer in layers:
        norms.append(x.detach().norm())
        x = checkpoint(block, layer, x, generator.get_state(), use_reentrant=False)
    return x


# %% distances_in_float32: forward_in_16_bits
# Copied custom_fwd/custom_bwd from the demo, which keeps autocast on in both passes.
class SquaredDistances(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu")
    def forward(ctx, x, centres):
        ctx.save_for_backward(x, centres)
        return x.square().sum(1)[:, None] + centres.square().sum(1) - 2 * x @ centres.T

    @staticmethod
    @torch.amp.custom_bwd(device_type="cpu")
    def backward(ctx, grad_y):
        x, centres = ctx.saved_tensors
        grad_x = 2 * (grad_y.sum(1)[:, None] * x - grad_y @ centres)
        grad_centres = 2 * (grad_y.sum(0)[:, None] * centres - grad_y.T @ x)
        return grad_x, grad_centres


# %% distances_in_float32: backward_in_16_bits
# Autocast is off only in forward, not in backward.
class SquaredDistances(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, centres):
        with torch.autocast("cpu", enabled=False):
            x = x.float()
            ctx.save_for_backward(x, centres)
            return x.square().sum(1)[:, None] + centres.square().sum(1) - 2 * x @ centres.T

    @staticmethod
    def backward(ctx, grad_y):
        x, centres = ctx.saved_tensors
        grad_x = 2 * (grad_y.sum(1)[:, None] * x - grad_y @ centres)
        grad_centres = 2 * (grad_y.sum(0)[:, None] * centres - grad_y.T @ x)
        return grad_x, grad_centres


# %% train_and_log: graph_kept
# Clones the row without detach, so the examples keep the graph.
def train_and_log(model, batches, optimizer):
    losses, examples = torch.zeros(len(batches)), []
    for step, (x, target) in enumerate(batches):
        optimizer.zero_grad()
        output = model(x)
        loss = F.mse_loss(output, target)
        loss.backward()
        optimizer.step()
        losses[step] = loss.detach()
        examples.append(output[0].clone())
    return losses, torch.stack(examples)


# %% recompute_function: ignored_gets_zeros
# Returns zeros and not None for an ignored argument (differs from no checkpoint).
class Recompute(torch.autograd.Function):
    @staticmethod
    def forward(ctx, f, *args):
        ctx.f = f
        ctx.save_for_backward(*args)
        return f(*args)

    @staticmethod
    def backward(ctx, grad_y):
        leaves = [a.detach().requires_grad_(a.requires_grad) for a in ctx.saved_tensors]
        with torch.enable_grad():
            y = ctx.f(*leaves)
        if y.requires_grad:
            y.backward(grad_y)
        return None, *[
            (torch.zeros_like(a) if a.grad is None and a.requires_grad else a.grad) for a in leaves
        ]


# %% checkpoint_is_safe: buffer_missed
# Compares only floating-point buffers.
def checkpoint_is_safe(make_block, x):
    def run(call):
        block = make_block()
        leaf = x.detach().clone().requires_grad_()
        torch.manual_seed(0)
        y = call(block, leaf)
        y.backward(torch.randn_like(y))
        return [
            leaf.grad,
            *[p.grad for p in block.parameters()],
            *[b for b in block.buffers() if b.is_floating_point()],
        ]

    def same(a, b):
        if a is None or b is None:
            return a is b
        return torch.allclose(a, b)

    plain = run(lambda f, h: f(h))
    try:
        other = run(non_reentrant_checkpoint)
    except RuntimeError:
        return False
    return all(same(a, b) for a, b in zip(plain, other))


# %% checkpoint_is_safe: passed
def checkpoint_is_safe(make_block, x):
    def run(call):
        block = make_block()
        leaf = x.detach().clone().requires_grad_()
        torch.manual_seed(0)
        y = call(block, leaf)
        y.square().sum().backward()
        return [leaf.grad, *[p.grad for p in block.parameters()], *block.buffers()]

    def same(a, b):
        if a is None or b is None:
            return a is b
        return torch.allclose(a, b)

    plain = run(lambda f, h: f(h))
    try:
        other = run(non_reentrant_checkpoint)
    except RuntimeError:
        return False
    return all(same(a, b) for a, b in zip(plain, other))


# %% noisy_layers: graph_kept
# Norms keep the graph: no detach.
def noisy_layers(layers, x, generator, norms):
    def block(layer, h, noise):
        return layer(h * noise)

    for layer in layers:
        norms.append(x.norm())
        noise = torch.rand(x.shape, generator=generator).to(x)
        x = checkpoint(block, layer, x, noise, use_reentrant=False)
    return x


# %% scaled_step: overflow_not_skipped
# Nan_to_num on gradients before unscale hides overflow.
def scaled_step(model, batches, optimizer, scaler, max_norm):
    optimizer.zero_grad()
    for batch in batches:
        scaler.scale(model(batch) / len(batches)).backward()
    for p in model.parameters():
        if p.grad is not None:
            p.grad.nan_to_num_(0, 0, 0)
    scaler.unscale_(optimizer)
    norm = clip_grad_norm_(model.parameters(), max_norm)
    scaler.step(optimizer)
    scaler.update()
    return norm


# %% add_missing_parameters: already_held
# Uses optimizer.state to decide what is held.
def add_missing_parameters(model, optimizer):
    held = {id(p) for p in optimizer.state}
    missing = {name: p for name, p in model.named_parameters() if p.requires_grad and id(p) not in held}
    if missing:
        optimizer.add_param_group({"params": list(missing.values())})
    return list(missing)


# %% train_and_log: output_kept
# Deepcopy of a view copies the whole storage.
from copy import deepcopy


def train_and_log(model, batches, optimizer):
    losses, examples = torch.zeros(len(batches)), []
    for step, (x, target) in enumerate(batches):
        optimizer.zero_grad()
        output = model(x)
        loss = F.mse_loss(output, target)
        loss.backward()
        optimizer.step()
        losses[step] = loss.detach()
        examples.append(deepcopy(output[0].detach()))
    return losses, torch.stack(examples)


# %% gather_rows: passed
class GatherRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, dist):
        ctx.dist = dist
        parts = [x.new_empty(x.shape) for _ in range(dist.get_world_size())]
        dist.all_gather(parts, x.contiguous())
        return torch.cat(parts)

    @staticmethod
    def backward(ctx, grad_y):
        dist = ctx.dist
        total = grad_y.clone()
        dist.all_reduce(total)
        return total.chunk(dist.get_world_size())[dist.get_rank()], None


# %% layer_outputs: output_overwritten
# Clones only after the model has run, when the in-place layer has already overwritten the values.
def layer_outputs(model, layer, x):
    outputs = []
    handle = layer.register_forward_hook(lambda m, i, o: outputs.append(o))
    try:
        y = model(x)
    finally:
        handle.remove()
    return y, [o.clone() for o in outputs]


# %% recompute_function: not_recorded
# Enable_grad is missing; guard hides the error.
class Recompute(torch.autograd.Function):
    @staticmethod
    def forward(ctx, f, *args):
        ctx.f = f
        ctx.save_for_backward(*args)
        return f(*args)

    @staticmethod
    def backward(ctx, grad_y):
        leaves = [a.detach().requires_grad_(a.requires_grad) for a in ctx.saved_tensors]
        y = ctx.f(*leaves)
        if y.requires_grad:
            y.backward(grad_y)
        return None, *(a.grad for a in leaves)


# %% checkpoint_is_safe: eval_mode
# Eval() hides dropout differences, and also batch norm updates.
def checkpoint_is_safe(make_block, x):
    pass

    def run(call):
        block = make_block().eval()
        h = x.clone().requires_grad_()
        torch.manual_seed(0)
        y = call(block, h)
        y.backward(torch.randn_like(y))
        return [h.grad, *(p.grad for p in block.parameters() if p.grad is not None), *block.buffers()]

    plain = run(lambda f, h: f(h))
    try:
        other = run(non_reentrant_checkpoint)
    except RuntimeError:
        return False
    return all(torch.allclose(a, b) for a, b in zip(plain, other))


# %% checkpoint_is_safe: buffer_missed
# State_dict misses non-persistent buffers.
def checkpoint_is_safe(make_block, x):
    pass

    def run(call):
        block = make_block()
        h = x.clone().requires_grad_()
        torch.manual_seed(0)
        y = call(block, h)
        y.backward(torch.randn_like(y))
        return [
            h.grad,
            *(p.grad for p in block.parameters() if p.grad is not None),
            *block.state_dict().values(),
        ]

    plain = run(lambda f, h: f(h))
    try:
        other = run(non_reentrant_checkpoint)
    except RuntimeError:
        return False
    return all(torch.allclose(a, b) for a, b in zip(plain, other))


# %% distances_in_float32: forward_in_16_bits
# Device_type is cuda on a CPU.
class SquaredDistances(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cuda", cast_inputs=torch.float32)
    def forward(ctx, x, centres):
        pass
        ctx.save_for_backward(x, centres)
        return x.square().sum(1)[:, None] + centres.square().sum(1) - 2 * x @ centres.T

    @staticmethod
    @torch.amp.custom_bwd(device_type="cuda")
    def backward(ctx, grad_y):
        x, centres = ctx.saved_tensors
        grad_x = 2 * (grad_y.sum(1)[:, None] * x - grad_y @ centres)
        grad_centres = 2 * (grad_y.sum(0)[:, None] * centres - grad_y.T @ x)
        return grad_x, grad_centres


# %% scaled_step: norm_new_scale
# Norm is divided by the scale after update(), which has changed on growth.
def scaled_step(model, batches, optimizer, scaler, max_norm):
    optimizer.zero_grad()
    for batch in batches:
        scaler.scale(model(batch) / len(batches)).backward()
    norm = clip_grad_norm_(model.parameters(), max_norm * scaler.get_scale())
    scaler.step(optimizer)
    scaler.update()
    return norm / scaler.get_scale()


# %% scaled_step: step_too_small
# Divides by the scale by hand, then step unscales again.
def scaled_step(model, batches, optimizer, scaler, max_norm):
    optimizer.zero_grad()
    for batch in batches:
        scaler.scale(model(batch) / len(batches)).backward()
    [p.grad.div_(scaler.get_scale()) for p in model.parameters() if p.grad is not None]
    norm = clip_grad_norm_(model.parameters(), max_norm)
    scaler.step(optimizer)
    scaler.update()
    return norm


# %% train_and_log: graph_kept
# A view made under no_grad still keeps its base and the base's graph.
def train_and_log(model, batches, optimizer):
    losses, examples = torch.zeros(len(batches)), []
    for step, (x, target) in enumerate(batches):
        optimizer.zero_grad()
        output = model(x)
        loss = F.mse_loss(output, target)
        loss.backward()
        optimizer.step()
        with torch.no_grad():
            losses[step] = loss
            examples.append(output[0])
    return losses, torch.stack(examples).detach()
