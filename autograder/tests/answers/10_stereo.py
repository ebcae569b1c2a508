# %% pixel_norm_function: path_missed
class PixelNorm(Function):
    @staticmethod
    def forward(ctx, x, gain, eps):
        root = (x.square().mean(0) + eps).sqrt()
        unit = x / root
        ctx.save_for_backward(unit, root, gain)
        return gain[:, None, None] * unit

    @staticmethod
    def backward(ctx, grad_y):
        unit, root, gain = ctx.saved_tensors
        grad_unit = gain[:, None, None] * grad_y
        grad_x = grad_unit / root
        return grad_x, (grad_y * unit).sum((1, 2)), None


# %% pixel_norm_function: missing_slot
class PixelNorm(Function):
    @staticmethod
    def forward(ctx, x, gain, eps):
        root = (x.square().mean(0) + eps).sqrt()
        unit = x / root
        ctx.save_for_backward(unit, root, gain)
        return gain[:, None, None] * unit

    @staticmethod
    def backward(ctx, grad_y):
        unit, root, gain = ctx.saved_tensors
        grad_unit = gain[:, None, None] * grad_y
        grad_x = (grad_unit - unit * (grad_unit * unit).mean(0)) / root
        return grad_x, (grad_y * unit).sum((1, 2))


# %% pixel_norm_function: wrong_values
class PixelNorm(Function):
    @staticmethod
    def forward(ctx, x, gain, eps):
        root = (x.square().mean(0) + eps).sqrt()
        unit = x / root
        ctx.save_for_backward(unit, root, gain)
        return gain[:, None, None] * unit

    @staticmethod
    def backward(ctx, grad_y):
        unit, root, gain = ctx.saved_tensors
        grad_unit = gain[:, None, None] * grad_y
        grad_x = (grad_unit - unit * (grad_unit * unit).sum(0)) / root
        return grad_x, (grad_y * unit).sum((1, 2)), None


# %% pixel_norm_function: saves_callers_tensor
class PixelNorm(Function):
    @staticmethod
    def forward(ctx, x, gain, eps):
        root = (x.square().mean(0) + eps).sqrt()
        unit = x / root
        ctx.save_for_backward(x, root, gain)
        return gain[:, None, None] * unit

    @staticmethod
    def backward(ctx, grad_y):
        x, root, gain = ctx.saved_tensors
        unit = x / root
        grad_unit = gain[:, None, None] * grad_y
        grad_x = (grad_unit - unit * (grad_unit * unit).mean(0)) / root
        return grad_x, (grad_y * unit).sum((1, 2)), None


# %% pixel_norm_function: saves_callers_tensor
class PixelNorm(Function):
    @staticmethod
    def forward(ctx, x, gain, eps):
        root = (x.square().mean(0) + eps).sqrt()
        unit = x / root
        y = gain[:, None, None] * unit
        ctx.save_for_backward(y, root, gain)
        return y

    @staticmethod
    def backward(ctx, grad_y):
        y, root, gain = ctx.saved_tensors
        unit = y / gain[:, None, None]
        grad_unit = gain[:, None, None] * grad_y
        grad_x = (grad_unit - unit * (grad_unit * unit).mean(0)) / root
        return grad_x, (grad_y * unit).sum((1, 2)), None


# %% pixel_norm_function: nan
class PixelNorm(Function):
    @staticmethod
    def forward(ctx, x, gain, eps):
        root = (x.square().mean(0) + eps).sqrt()
        unit = x / root
        ctx.save_for_backward(gain[:, None, None] * unit, root, gain)
        return gain[:, None, None] * unit

    @staticmethod
    def backward(ctx, grad_y):
        y, root, gain = ctx.saved_tensors
        unit = y / gain[:, None, None]
        grad_unit = gain[:, None, None] * grad_y
        grad_x = (grad_unit - unit * (grad_unit * unit).mean(0)) / root
        return grad_x, (grad_y * unit).sum((1, 2)), None


# %% pixel_norm_function: saves_too_much
class PixelNorm(Function):
    @staticmethod
    def forward(ctx, x, gain, eps):
        root = (x.square().mean(0) + eps).sqrt()
        unit = x / root
        ctx.save_for_backward(unit, root.expand_as(x).clone(), gain)
        return gain[:, None, None] * unit

    @staticmethod
    def backward(ctx, grad_y):
        unit, root, gain = ctx.saved_tensors
        grad_unit = gain[:, None, None] * grad_y
        grad_x = (grad_unit - unit * (grad_unit * unit).mean(0)) / root
        return grad_x, (grad_y * unit).sum((1, 2)), None


# %% pixel_norm_function: passed
class PixelNorm(Function):
    @staticmethod
    def forward(ctx, x, gain, eps):
        ctx.save_for_backward(x.clone(), gain)
        ctx.eps = eps
        return norm_by_formula(x, gain, eps)

    @staticmethod
    def backward(ctx, grad_y):
        x, gain = ctx.saved_tensors
        r = torch.rsqrt((x * x).sum(0, keepdim=True) / len(x) + ctx.eps)
        g = grad_y * gain.view(-1, 1, 1)
        grad_x = g * r - x * r**3 * (g * x).sum(0) / len(x)
        return grad_x, torch.einsum("chw,chw->c", grad_y, x * r), None


# %% pixel_norm_function: passed
class PixelNorm(Function):
    @staticmethod
    def forward(ctx, x, gain, eps):
        r = torch.rsqrt(x.pow(2).mean(0, keepdim=True) + eps)
        n = x * r
        ctx.save_for_backward(n, r, gain)
        return n * gain.view(-1, 1, 1)

    @staticmethod
    def backward(ctx, g):
        n, r, gain = ctx.saved_tensors
        gn = g * gain.view(-1, 1, 1)
        return r * (gn - n * (gn * n).mean(0)), (g * n).sum((1, 2)), None


# %% pixel_norm_function: passed
class PixelNorm(Function):
    @staticmethod
    def forward(ctx, x, gain, eps):
        r = torch.rsqrt(x.pow(2).mean(0, keepdim=True) + eps)
        n = x * r
        ctx.save_for_backward(x.clone(), r, gain, torch.tensor(eps))
        return n * gain.view(-1, 1, 1)

    @staticmethod
    def backward(ctx, g):
        x, r, gain, _ = ctx.saved_tensors
        n = x * r
        gn = g * gain.view(-1, 1, 1)
        return r * (gn - n * (gn * n).mean(0)), (g * n).sum((1, 2)), None


# %% pixel_norm_function: wrong_values
class PixelNorm(Function):
    @staticmethod
    def forward(ctx, x, gain, eps):
        r = torch.rsqrt(x.pow(2).mean(0, keepdim=True) + eps)
        n = x * r
        ctx.save_for_backward(n, r, gain)
        return n * gain.view(-1, 1, 1)

    @staticmethod
    def backward(ctx, g):
        n, r, gain = ctx.saved_tensors
        gn = g * gain.view(-1, 1, 1)
        return r * gain.view(-1, 1, 1) * (g - n * (g * n).mean(0)), (g * n).sum((1, 2)), None


# %% pixel_norm_function: saves_callers_tensor
class PixelNorm(Function):
    @staticmethod
    def forward(ctx, x, gain, eps):
        r = torch.rsqrt(x.pow(2).mean(0, keepdim=True) + eps)
        n = x * r
        ctx.save_for_backward(x.data, r, gain)
        return n * gain.view(-1, 1, 1)

    @staticmethod
    def backward(ctx, g):
        x, r, gain = ctx.saved_tensors
        n = x * r
        gn = g * gain.view(-1, 1, 1)
        return r * (gn - n * (gn * n).mean(0)), (g * n).sum((1, 2)), None


# %% pixel_norm_function: inner_loop
class PixelNorm(Function):
    @staticmethod
    def forward(ctx, x, gain, eps):
        r = torch.rsqrt(x.pow(2).mean(0, keepdim=True) + eps)
        n = x * r
        ctx.save_for_backward(n, r, gain)
        return n * gain.view(-1, 1, 1)

    @staticmethod
    def backward(ctx, g):
        n, r, gain = ctx.saved_tensors
        gn = g * gain.view(-1, 1, 1)
        return (
            r * (gn - n * (gn * n).mean(0)),
            sum((g[:, y] * n[:, y]).sum(1) for y in range(n.shape[1])),
            None,
        )


# %% residual_features: skip_overwritten
def residual_features(image, stem, kernels, gains, norm):
    h = F.conv2d(image, stem, padding=1)
    for kernel, gain in zip(kernels, gains):
        branch = F.conv2d(F.relu(h, inplace=True), kernel, padding=1)
        h = h + norm(branch, gain)
    return h


# %% residual_features: saved_modified
def residual_features(image, stem, kernels, gains, norm):
    h = F.conv2d(image, stem, padding=1)
    for kernel, gain in zip(kernels, gains):
        branch = F.conv2d(h.relu_(), kernel, padding=1)
        h += norm(branch, gain)
    return h


# %% residual_features: error_silenced
def residual_features(image, stem, kernels, gains, norm):
    h = F.conv2d(image, stem, padding=1)
    for kernel, gain in zip(kernels, gains):
        branch = F.conv2d(F.relu(h.detach()), kernel, padding=1)
        h += norm(branch, gain)
    return h


# %% residual_features: saved_modified
def residual_features(image, stem, kernels, gains, norm):
    h = F.conv2d(image, stem, padding=1)
    for kernel, gain in zip(kernels, gains):
        branch = F.conv2d(F.relu(h), kernel, padding=1)
        h = norm(branch, gain).add_(h)
    return h


# %% residual_features: passed
def residual_features(image, stem, kernels, gains, norm):
    h = F.conv2d(image, stem, padding=1)
    for kernel, gain in zip(kernels, gains):
        branch = F.conv2d(h.clone().relu_(), kernel, padding=1)
        h = h + norm(branch, gain)
    return h


# %% residual_features: passed
def residual_features(image, stem, kernels, gains, norm):
    h = F.conv2d(image, stem, padding=1)
    for kernel, gain in zip(kernels, gains):
        branch = F.conv2d(h.clamp(min=0), kernel, padding=1)
        h = h + norm(branch, gain)
    return h


# %% residual_features: saved_modified
def residual_features(image, stem, kernels, gains, norm):
    h = F.conv2d(image, stem, padding=1)
    for kernel, gain in zip(kernels, gains):
        branch = F.conv2d(h.clamp(min=0), kernel, padding=1)
        h += norm(branch, gain)
    return h


# %% cost_volume_function: not_shifted_back
class CostVolume(Function):
    @staticmethod
    def forward(ctx, left, right, outside, disparities):
        _, height, width = left.shape
        cost = outside.repeat(height, width, disparities)
        for d in range(min(disparities, width)):
            cost[:, d:, d] = (left[..., d:] - right[..., : width - d]).square().sum(0)
        ctx.save_for_backward(left, right)
        return cost

    @staticmethod
    def backward(ctx, grad_cost):
        left, right = ctx.saved_tensors
        _, width, disparities = grad_cost.shape
        grad_left, grad_right = torch.zeros_like(left), torch.zeros_like(right)
        for d in range(min(disparities, width)):
            pull = 2 * grad_cost[:, d:, d] * (left[..., d:] - right[..., : width - d])
            grad_left[..., d:] += pull
            grad_right[..., d:] -= pull
        return grad_left, grad_right, grad_cost.triu(1).sum(), None


# %% cost_volume_function: padding_miscounted
class CostVolume(Function):
    @staticmethod
    def forward(ctx, left, right, outside, disparities):
        _, height, width = left.shape
        cost = outside.repeat(height, width, disparities)
        for d in range(min(disparities, width)):
            cost[:, d:, d] = (left[..., d:] - right[..., : width - d]).square().sum(0)
        ctx.save_for_backward(left, right)
        return cost

    @staticmethod
    def backward(ctx, grad_cost):
        left, right = ctx.saved_tensors
        _, width, disparities = grad_cost.shape
        grad_left, grad_right = torch.zeros_like(left), torch.zeros_like(right)
        for d in range(min(disparities, width)):
            pull = 2 * grad_cost[:, d:, d] * (left[..., d:] - right[..., : width - d])
            grad_left[..., d:] += pull
            grad_right[..., : width - d] -= pull
        return grad_left, grad_right, grad_cost.triu().sum(), None


# %% cost_volume_function: gradient_is_none
class CostVolume(Function):
    @staticmethod
    def forward(ctx, left, right, outside, disparities):
        _, height, width = left.shape
        cost = outside.repeat(height, width, disparities)
        for d in range(min(disparities, width)):
            cost[:, d:, d] = (left[..., d:] - right[..., : width - d]).square().sum(0)
        ctx.save_for_backward(left, right)
        return cost

    @staticmethod
    def backward(ctx, grad_cost):
        left, right = ctx.saved_tensors
        _, width, disparities = grad_cost.shape
        grad_left, grad_right = torch.zeros_like(left), torch.zeros_like(right)
        for d in range(min(disparities, width)):
            pull = 2 * grad_cost[:, d:, d] * (left[..., d:] - right[..., : width - d])
            grad_left[..., d:] += pull
            grad_right[..., : width - d] -= pull
        return grad_left, grad_right, None, None


# %% cost_volume_function: missing_slot
class CostVolume(Function):
    @staticmethod
    def forward(ctx, left, right, outside, disparities):
        _, height, width = left.shape
        cost = outside.repeat(height, width, disparities)
        for d in range(min(disparities, width)):
            cost[:, d:, d] = (left[..., d:] - right[..., : width - d]).square().sum(0)
        ctx.save_for_backward(left, right)
        return cost

    @staticmethod
    def backward(ctx, grad_cost):
        left, right = ctx.saved_tensors
        _, width, disparities = grad_cost.shape
        grad_left, grad_right = torch.zeros_like(left), torch.zeros_like(right)
        for d in range(min(disparities, width)):
            pull = 2 * grad_cost[:, d:, d] * (left[..., d:] - right[..., : width - d])
            grad_left[..., d:] += pull
            grad_right[..., : width - d] -= pull
        return grad_left, grad_right, grad_cost.triu(1).sum()


# %% cost_volume_function: constant_factor
class CostVolume(Function):
    @staticmethod
    def forward(ctx, left, right, outside, disparities):
        _, height, width = left.shape
        cost = outside.repeat(height, width, disparities)
        for d in range(min(disparities, width)):
            cost[:, d:, d] = (left[..., d:] - right[..., : width - d]).square().sum(0)
        ctx.save_for_backward(left, right)
        return cost

    @staticmethod
    def backward(ctx, grad_cost):
        left, right = ctx.saved_tensors
        _, width, disparities = grad_cost.shape
        grad_left, grad_right = torch.zeros_like(left), torch.zeros_like(right)
        for d in range(min(disparities, width)):
            pull = grad_cost[:, d:, d] * (left[..., d:] - right[..., : width - d])
            grad_left[..., d:] += pull
            grad_right[..., : width - d] -= pull
        return grad_left, grad_right, grad_cost.triu(1).sum(), None


# %% cost_volume_function: raised
class CostVolume(Function):
    @staticmethod
    def forward(ctx, left, right, outside, disparities):
        _, height, width = left.shape
        cost = outside.repeat(height, width, disparities)
        for d in range(disparities):
            cost[:, d:, d] = (left[..., d:] - right[..., : width - d]).square().sum(0)
        ctx.save_for_backward(left, right)
        return cost

    @staticmethod
    def backward(ctx, grad_cost):
        left, right = ctx.saved_tensors
        _, width, disparities = grad_cost.shape
        grad_left, grad_right = torch.zeros_like(left), torch.zeros_like(right)
        for d in range(disparities):
            pull = 2 * grad_cost[:, d:, d] * (left[..., d:] - right[..., : width - d])
            grad_left[..., d:] += pull
            grad_right[..., : width - d] -= pull
        return grad_left, grad_right, grad_cost.triu(1).sum(), None


# %% cost_volume_function: raised
class CostVolume(Function):
    @staticmethod
    def forward(ctx, left, right, outside, disparities):
        _, height, width = left.shape
        cost = outside.repeat(height, width, disparities)
        for d in range(min(disparities, width)):
            cost[:, d:, d] = (left[..., d:] - right[..., :-d]).square().sum(0)
        ctx.save_for_backward(left, right)
        return cost

    @staticmethod
    def backward(ctx, grad_cost):
        left, right = ctx.saved_tensors
        _, width, disparities = grad_cost.shape
        grad_left, grad_right = torch.zeros_like(left), torch.zeros_like(right)
        for d in range(min(disparities, width)):
            pull = 2 * grad_cost[:, d:, d] * (left[..., d:] - right[..., :-d])
            grad_left[..., d:] += pull
            grad_right[..., :-d] -= pull
        return grad_left, grad_right, grad_cost.triu(1).sum(), None


# %% cost_volume_function: saves_too_much
class CostVolume(Function):
    @staticmethod
    def forward(ctx, left, right, outside, disparities):
        _, height, width = left.shape
        cost = outside.repeat(height, width, disparities)
        for d in range(min(disparities, width)):
            cost[:, d:, d] = (left[..., d:] - right[..., : width - d]).square().sum(0)
        ctx.save_for_backward(left, right, cost)
        return cost

    @staticmethod
    def backward(ctx, grad_cost):
        left, right, _ = ctx.saved_tensors
        _, width, disparities = grad_cost.shape
        grad_left, grad_right = torch.zeros_like(left), torch.zeros_like(right)
        for d in range(min(disparities, width)):
            pull = 2 * grad_cost[:, d:, d] * (left[..., d:] - right[..., : width - d])
            grad_left[..., d:] += pull
            grad_right[..., : width - d] -= pull
        return grad_left, grad_right, grad_cost.triu(1).sum(), None


# %% cost_volume_function: inner_loop
class CostVolume(Function):
    @staticmethod
    def forward(ctx, left, right, outside, disparities):
        _, height, width = left.shape
        cost = volume_by_entries(left, right, outside, disparities)
        ctx.save_for_backward(left, right)
        return cost

    @staticmethod
    def backward(ctx, grad_cost):
        left, right = ctx.saved_tensors
        _, width, disparities = grad_cost.shape
        grad_left, grad_right = torch.zeros_like(left), torch.zeros_like(right)
        for d in range(min(disparities, width)):
            pull = 2 * grad_cost[:, d:, d] * (left[..., d:] - right[..., : width - d])
            grad_left[..., d:] += pull
            grad_right[..., : width - d] -= pull
        return grad_left, grad_right, grad_cost.triu(1).sum(), None


# %% cost_volume_function: passed
class CostVolume(Function):
    @staticmethod
    def differences(left, right, disparities):
        x, d = (torch.arange(n, device=left.device) for n in (left.shape[2], disparities))
        match = x[:, None] - d
        return left[..., None] - right[:, :, match.clamp(min=0)], match

    @staticmethod
    def forward(ctx, left, right, outside, disparities):
        ctx.save_for_backward(left, right, outside)
        difference, match = CostVolume.differences(left, right, disparities)
        return torch.where(match >= 0, (difference**2).sum(0), outside)

    @staticmethod
    def backward(ctx, grad):
        left, right, _ = ctx.saved_tensors
        difference, match = CostVolume.differences(left, right, grad.shape[2])
        pull = 2 * difference * grad * (match >= 0)
        grad_right = torch.zeros_like(right).index_add(2, match.clamp(min=0).flatten(), -pull.flatten(2))
        return pull.sum(3), grad_right, (grad * (match < 0)).sum(), None


# %% cost_volume_function: passed
class CostVolume(Function):
    @staticmethod
    def forward(ctx, left, right, outside, disparities):
        C, H, W = left.shape
        out = left.new_full((H, W, disparities), outside.item())
        for d in range(min(disparities, W)):
            out[:, d:, d] = (left[:, :, d:] - right[:, :, : W - d]).square().sum(0)
        ctx.save_for_backward(left, right)
        return out

    @staticmethod
    def backward(ctx, g):
        left, right = ctx.saved_tensors
        W = left.shape[2]
        gl, gr, go = torch.zeros_like(left), torch.zeros_like(right), 0
        for d in range(g.shape[2]):
            go = go + g[:, :d, d].sum()
            if d < W:
                e = 2 * (left[:, :, d:] - right[:, :, : W - d]) * g[:, d:, d]
                gl[:, :, d:] += e
                gr[:, :, : W - d] -= e
        return gl, gr, go, None


# %% cost_volume_function: passed
class CostVolume(Function):
    @staticmethod
    def forward(ctx, left, right, outside, disparities):
        ctx.save_for_backward(left, right)
        idx = torch.arange(left.shape[2], device=left.device)[:, None] - torch.arange(
            disparities, device=left.device
        )
        return torch.where(
            idx >= 0, (left[..., None] - right[:, :, idx.clamp(min=0)]).square().sum(0), outside
        )

    @staticmethod
    def backward(ctx, g):
        left, right = ctx.saved_tensors
        idx = torch.arange(left.shape[2], device=left.device)[:, None] - torch.arange(
            g.shape[2], device=g.device
        )
        e = 2 * (left[..., None] - right[:, :, idx.clamp(min=0)]) * g * (idx >= 0)
        return (
            e.sum(3),
            torch.zeros_like(right).index_add_(2, idx.clamp(min=0).flatten(), -e.flatten(2)),
            (g * (idx < 0)).sum(),
            None,
        )


# %% cost_volume_function: passed
class CostVolume(Function):
    @staticmethod
    def forward(ctx, left, right, outside, disparities):
        C, H, W = left.shape
        out = left.new_full((H, W, disparities), outside.item())
        for d in range(min(disparities, W)):
            out[:, d:, d] = (left[:, :, d:] - right[:, :, : W - d]).square().sum(0)
        ctx.save_for_backward(left, *(right[:, :, : W - d] for d in range(min(disparities, W))))
        return out

    @staticmethod
    def backward(ctx, g):
        left, *shifted = ctx.saved_tensors
        W = left.shape[2]
        gl, gr, go = torch.zeros_like(left), torch.zeros_like(left), 0
        for d in range(g.shape[2]):
            go = go + g[:, :d, d].sum()
            if d < W:
                e = 2 * (left[:, :, d:] - shifted[d]) * g[:, d:, d]
                gl[:, :, d:] += e
                gr[:, :, : W - d] -= e
        return gl, gr, go, None


# %% cost_volume_function: padding_miscounted
class CostVolume(Function):
    @staticmethod
    def forward(ctx, left, right, outside, disparities):
        C, H, W = left.shape
        out = left.new_full((H, W, disparities), outside.item())
        for d in range(min(disparities, W)):
            out[:, d:, d] = (left[:, :, d:] - right[:, :, : W - d]).square().sum(0)
        ctx.save_for_backward(left, right)
        return out

    @staticmethod
    def backward(ctx, g):
        left, right = ctx.saved_tensors
        W = left.shape[2]
        gl, gr, go = torch.zeros_like(left), torch.zeros_like(right), 0
        for d in range(min(W, g.shape[2])):
            go = go + g[:, :d, d].sum()
            if d < W:
                e = 2 * (left[:, :, d:] - right[:, :, : W - d]) * g[:, d:, d]
                gl[:, :, d:] += e
                gr[:, :, : W - d] -= e
        return gl, gr, go, None


# %% soft_scan_function: shares_not_one
class SoftScan(Function):
    @staticmethod
    def forward(ctx, cost, penalty):
        total = cost.clone()
        for x in range(1, cost.shape[1]):
            total[:, x] -= (-total[:, x - 1, :, None] - penalty).logsumexp(1)
        ctx.save_for_backward(total, penalty)
        return total

    @staticmethod
    def backward(ctx, grad_total):
        total, penalty = ctx.saved_tensors
        grad_cost, grad_penalty = grad_total.clone(), torch.zeros_like(penalty)
        for x in reversed(range(1, total.shape[1])):
            shares = (-total[:, x - 1, :, None] - penalty).softmax(2)
            flow = shares * grad_cost[:, x, None, :]
            grad_cost[:, x - 1] += flow.sum(2)
            grad_penalty += flow.sum(0)
        return grad_cost, grad_penalty


# %% soft_scan_function: shares_not_one
class SoftScan(Function):
    @staticmethod
    def forward(ctx, cost, penalty):
        total = cost.clone()
        for x in range(1, cost.shape[1]):
            total[:, x] -= (-total[:, x - 1, :, None] - penalty).logsumexp(1)
        ctx.save_for_backward(total, penalty)
        return total

    @staticmethod
    def backward(ctx, grad_total):
        total, penalty = ctx.saved_tensors
        grad_cost, grad_penalty = grad_total.clone(), torch.zeros_like(penalty)
        for x in reversed(range(1, total.shape[1])):
            shares = (-total[:, x - 1, :, None] - penalty).softmax(1)
            flow = shares * grad_total[:, x, None, :]
            grad_cost[:, x - 1] += flow.sum(2)
            grad_penalty += flow.sum(0)
        return grad_cost, grad_penalty


# %% soft_scan_function: exp_underflows
class SoftScan(Function):
    @staticmethod
    def forward(ctx, cost, penalty):
        total = cost.clone()
        for x in range(1, cost.shape[1]):
            total[:, x] -= (-total[:, x - 1, :, None] - penalty).exp().sum(1).log()
        ctx.save_for_backward(total, penalty)
        return total

    @staticmethod
    def backward(ctx, grad_total):
        total, penalty = ctx.saved_tensors
        grad_cost, grad_penalty = grad_total.clone(), torch.zeros_like(penalty)
        for x in reversed(range(1, total.shape[1])):
            shares = (-total[:, x - 1, :, None] - penalty).softmax(1)
            flow = shares * grad_cost[:, x, None, :]
            grad_cost[:, x - 1] += flow.sum(2)
            grad_penalty += flow.sum(0)
        return grad_cost, grad_penalty


# %% soft_scan_function: exp_underflows
class SoftScan(Function):
    @staticmethod
    def forward(ctx, cost, penalty):
        total = cost.clone()
        for x in range(1, cost.shape[1]):
            total[:, x] -= (-total[:, x - 1, :, None] - penalty).logsumexp(1)
        ctx.save_for_backward(total, penalty)
        return total

    @staticmethod
    def backward(ctx, grad_total):
        total, penalty = ctx.saved_tensors
        grad_cost, grad_penalty = grad_total.clone(), torch.zeros_like(penalty)
        for x in reversed(range(1, total.shape[1])):
            shares = (-total[:, x - 1, :, None] - penalty).exp()
            shares = shares / shares.sum(1, keepdim=True)
            flow = shares * grad_cost[:, x, None, :]
            grad_cost[:, x - 1] += flow.sum(2)
            grad_penalty += flow.sum(0)
        return grad_cost, grad_penalty


# %% soft_scan_function: wrong_places
class SoftScan(Function):
    @staticmethod
    def forward(ctx, cost, penalty):
        total = cost.clone()
        for x in range(1, cost.shape[1]):
            total[:, x] -= (-total[:, x - 1, :, None] - penalty).logsumexp(1)
        ctx.save_for_backward(total, penalty)
        return total

    @staticmethod
    def backward(ctx, grad_total):
        total, penalty = ctx.saved_tensors
        grad_cost, grad_penalty = grad_total.clone(), torch.zeros_like(penalty)
        for x in reversed(range(1, total.shape[1])):
            shares = (-total[:, x - 1, :, None] - penalty).softmax(1)
            flow = shares * grad_cost[:, x, None, :]
            grad_cost[:, x - 1] += flow.sum(2)
            grad_penalty += flow.sum(0).T
        return grad_cost, grad_penalty


# %% soft_scan_function: upstream_modified
class SoftScan(Function):
    @staticmethod
    def forward(ctx, cost, penalty):
        total = cost.clone()
        for x in range(1, cost.shape[1]):
            total[:, x] -= (-total[:, x - 1, :, None] - penalty).logsumexp(1)
        ctx.save_for_backward(total, penalty)
        return total

    @staticmethod
    def backward(ctx, grad_total):
        total, penalty = ctx.saved_tensors
        grad_cost, grad_penalty = grad_total, torch.zeros_like(penalty)
        for x in reversed(range(1, total.shape[1])):
            shares = (-total[:, x - 1, :, None] - penalty).softmax(1)
            flow = shares * grad_cost[:, x, None, :]
            grad_cost[:, x - 1] += flow.sum(2)
            grad_penalty += flow.sum(0)
        return grad_cost, grad_penalty


# %% soft_scan_function: saves_too_much
class SoftScan(Function):
    @staticmethod
    def forward(ctx, cost, penalty):
        total = cost.clone()
        for x in range(1, cost.shape[1]):
            total[:, x] -= (-total[:, x - 1, :, None] - penalty).logsumexp(1)
        ctx.save_for_backward((-total[..., None] - penalty).softmax(2), penalty)
        return total

    @staticmethod
    def backward(ctx, grad_total):
        kept, penalty = ctx.saved_tensors
        grad_cost, grad_penalty = grad_total.clone(), torch.zeros_like(penalty)
        for x in reversed(range(1, kept.shape[1])):
            shares = kept[:, x - 1]
            flow = shares * grad_cost[:, x, None, :]
            grad_cost[:, x - 1] += flow.sum(2)
            grad_penalty += flow.sum(0)
        return grad_cost, grad_penalty


# %% soft_scan_function: inner_loop
class SoftScan(Function):
    @staticmethod
    def forward(ctx, cost, penalty):
        total = soft_scan_by_entries(cost, penalty)
        ctx.save_for_backward(total, penalty)
        return total

    @staticmethod
    def backward(ctx, grad_total):
        total, penalty = ctx.saved_tensors
        grad_cost, grad_penalty = grad_total.clone(), torch.zeros_like(penalty)
        for x in reversed(range(1, total.shape[1])):
            shares = (-total[:, x - 1, :, None] - penalty).softmax(1)
            flow = shares * grad_cost[:, x, None, :]
            grad_cost[:, x - 1] += flow.sum(2)
            grad_penalty += flow.sum(0)
        return grad_cost, grad_penalty


# %% soft_scan_function: passed
class SoftScan(Function):
    @staticmethod
    def forward(ctx, cost, penalty):
        totals = [cost[:, 0]]
        for column in cost.unbind(1)[1:]:
            low = totals[-1].amin(1, keepdim=True)
            totals.append(column + low - ((low - totals[-1]).exp() @ (-penalty).exp()).log())
        total = torch.stack(totals, 1)
        ctx.save_for_backward(cost, total, penalty)
        return total

    @staticmethod
    def backward(ctx, grad):
        cost, total, penalty = ctx.saved_tensors
        shares = ((total - cost)[:, 1:, None, :] - total[:, :-1, :, None] - penalty).exp()
        columns = [grad[:, -1]]
        for x in range(cost.shape[1] - 2, -1, -1):
            columns.append(grad[:, x] + torch.einsum("hkd,hd->hk", shares[:, x], columns[-1]))
        grad_cost = torch.stack(columns[::-1], 1)
        return grad_cost, (shares * grad_cost[:, 1:, None, :]).sum((0, 1))


# %% soft_scan_function: passed
class SoftScan(Function):
    @staticmethod
    def forward(ctx, cost, penalty):
        total = cost.clone()
        for x in range(1, cost.shape[1]):
            total[:, x] += -torch.logsumexp(-(total[:, x - 1, :, None] + penalty), 1)
        ctx.save_for_backward(total, cost, penalty)
        return total

    @staticmethod
    def backward(ctx, g):
        total, cost, penalty = ctx.saved_tensors
        g = g.clone()
        gp = torch.zeros_like(penalty)
        for x in range(total.shape[1] - 1, 0, -1):
            s = ((total - cost)[:, x, None] - (total[:, x - 1, :, None] + penalty)).exp() * g[:, x, None, :]
            g[:, x - 1] += s.sum(2)
            gp += s.sum(0)
        return g, gp


# %% soft_scan_function: inner_loop
class SoftScan(Function):
    @staticmethod
    def forward(ctx, cost, penalty):
        total = cost.clone()
        for x in range(1, cost.shape[1]):
            for d in range(len(penalty)):
                total[:, x, d] += -torch.logsumexp(-(total[:, x - 1] + penalty[:, d]), 1)
        ctx.save_for_backward(total, penalty)
        return total

    @staticmethod
    def backward(ctx, g):
        total, penalty = ctx.saved_tensors
        g = g.clone()
        gp = torch.zeros_like(penalty)
        for x in range(total.shape[1] - 1, 0, -1):
            s = torch.softmax(-(total[:, x - 1, :, None] + penalty), 1) * g[:, x, None, :]
            g[:, x - 1] += s.sum(2)
            gp += s.sum(0)
        return g, gp


# %% sweep_both_ways: cost_paid_twice
def sweep_both_ways(cost, penalty, scan):
    from_right = scan(cost.flip(1), penalty.T).flip(1)
    return scan(cost, penalty) + from_right


# %% sweep_both_ways: penalty_not_mirrored
def sweep_both_ways(cost, penalty, scan):
    from_right = scan(cost.flip(1), penalty).flip(1)
    return scan(cost, penalty) + from_right - cost


# %% sweep_both_ways: not_flipped_back
def sweep_both_ways(cost, penalty, scan):
    from_right = scan(cost.flip(1), penalty.T)
    return scan(cost, penalty) + from_right - cost


# %% sweep_both_ways: wrong_values
def sweep_both_ways(cost, penalty, scan):
    from_right = scan(cost.flip(2), penalty.T).flip(2)
    return scan(cost, penalty) + from_right - cost


# %% sweep_both_ways: not_two_sweeps
def sweep_both_ways(cost, penalty, scan):
    return energy_by_paths(cost, penalty)


# %% sweep_both_ways: passed
def sweep_both_ways(cost, penalty, scan):
    mirror = list(reversed(range(cost.shape[1])))
    before = scan(cost, penalty) - cost
    after = scan(cost[:, mirror], penalty.transpose(0, 1))[:, mirror] - cost
    return before + cost + after


# %% sweep_both_ways: not_two_sweeps
def sweep_both_ways(cost, penalty, scan):
    return torch.cat([scan(c[None], penalty) + scan(c[None].flip(1), penalty.T).flip(1) - c for c in cost])


# %% sweep_both_ways: not_two_sweeps
def sweep_both_ways(cost, penalty, scan):
    return scan(cost, penalty)


# %% expected_miss: masked_too_late
def expected_miss(energy, truth):
    misses = (torch.arange(energy.shape[2], device=energy.device) - truth[..., None]).abs()
    return ((-energy).softmax(2) * misses).sum(2)[truth.isfinite()].mean()


# %% expected_miss: holes_counted
def expected_miss(energy, truth):
    known = truth.isfinite()
    misses = (torch.arange(energy.shape[2], device=energy.device) - truth[known][:, None]).abs()
    return ((-energy[known]).softmax(1) * misses).sum() / truth.numel()


# %% expected_miss: nothing_known
def expected_miss(energy, truth):
    known = truth.isfinite()
    misses = (torch.arange(energy.shape[2], device=energy.device) - truth[known][:, None]).abs()
    return ((-energy[known]).softmax(1) * misses).sum() / known.sum()


# %% expected_miss: wrong_values
def expected_miss(energy, truth):
    known = truth.isfinite()
    misses = (torch.arange(energy.shape[2], device=energy.device) - truth[known][:, None]).abs()
    return (energy[known].softmax(1) * misses).sum() / known.sum().clamp(min=1)


# %% expected_miss: wrong_device
def expected_miss(energy, truth):
    misses = (torch.arange(energy.shape[2]) - truth[..., None]).abs().nan_to_num(posinf=0)
    return ((-energy).softmax(2) * misses).sum() / truth.isfinite().sum().clamp(min=1)


# %% expected_miss: passed
def expected_miss(energy, truth):
    misses = (truth[..., None] - energy.new_tensor(range(energy.shape[2]))).abs().nan_to_num(posinf=0)
    return (F.softmin(energy, -1) * misses).sum() / max(1, int((truth < torch.inf).sum()))


# %% expected_miss: inner_loop
def expected_miss(energy, truth):
    total, n = energy.sum() * 0, 0
    for y in range(truth.shape[0]):
        for x in range(truth.shape[1]):
            if truth[y, x].isfinite():
                p = (-energy[y, x]).softmax(0)
                n += 1
                total = total + sum(p[d] * abs(d - truth[y, x]) for d in range(len(p)))
    return total / max(n, 1)


# %% expected_miss: wrong_dtype
def expected_miss(energy, truth):
    known = truth.isfinite()
    if not known.any():
        return torch.tensor(0.0)
    p = (-energy[known]).softmax(-1)
    return (p * (torch.arange(energy.shape[2]) - truth[known][:, None]).abs()).sum(1).mean()


# %% expected_miss: wrong_values
def expected_miss(energy, truth):
    known = truth.isfinite()
    if not known.any():
        return energy.sum() * 0
    p = (-energy[known]).softmax(-1)
    return ((p * torch.arange(energy.shape[2])).sum(1) - truth[known]).abs().mean()


# %% expected_miss: passed
def expected_miss(energy, truth):
    known = truth.isfinite()
    beliefs, truth = (-energy).softmax(2), truth.where(known, 0)
    misses = sum(beliefs[..., d] * (d - truth).abs() for d in range(energy.shape[2]))
    return misses[known].mean() if known.any() else 0 * energy.sum()


# %% rows_that_leak: wrong_prediction
leaking_rows = {
    "three convolutions": 1,
    "convolution, pixel norm": 1,
    "convolution, batch norm": 6,
    "convolution, sweep": 1,
    "crop, convolution, batch norm": 0,
    "subtract a detached mean": 0,
}


# %% rows_that_leak: wrong_prediction
leaking_rows = {
    "three convolutions": 3,
    "convolution, pixel norm": 1,
    "convolution, batch norm": 1,
    "convolution, sweep": 1,
    "crop, convolution, batch norm": 0,
    "subtract a detached mean": 0,
}


# %% rows_that_leak: wrong_prediction
leaking_rows = {
    "three convolutions": 3,
    "convolution, pixel norm": 1,
    "convolution, batch norm": 6,
    "convolution, sweep": 1,
    "crop, convolution, batch norm": 0,
    "subtract a detached mean": 6,
}


# %% rows_that_leak: wrong_prediction
leaking_rows = {
    "three convolutions": 3,
    "convolution, pixel norm": 1,
    "convolution, batch norm": 6,
    "convolution, sweep": 6,
    "crop, convolution, batch norm": 0,
    "subtract a detached mean": 0,
}


# %% rows_that_leak: passed
leaking_rows = {"three convolutions": 3, "convolution, batch norm": 6}
leaking_rows |= dict.fromkeys(["convolution, pixel norm", "convolution, sweep"], 1)
leaking_rows |= dict.fromkeys(["crop, convolution, batch norm", "subtract a detached mean"], 0)


# %% stereo_training: part_unused
def stereo_energy(model, left, right, sweep):
    def features(image):
        weights = model["stem"], model["kernels"], model["gains"]
        return residual_features(image, *weights, lambda x, gain: norm_by_formula(x, gain, 1e-5))

    penalty = penalty_from(model["prices"])
    cost = CostVolume.apply(features(left), features(right), model["outside"], len(penalty))
    return sweep_both_ways(cost, penalty, SoftScan.apply) if sweep else cost


def stereo_step(model, optimizer, left, right, truth, sweep):
    optimizer.zero_grad()
    loss = expected_miss(stereo_energy(model, left, right, sweep), truth)
    loss.backward()
    optimizer.step()
    return loss.item()


# %% stereo_training: match_missed
def stereo_energy(model, left, right, sweep):
    def features(image):
        weights = model["stem"], model["kernels"], model["gains"]
        return residual_features(image, *weights, lambda x, gain: PixelNorm.apply(x, gain, 1e-5))

    penalty = penalty_from(model["prices"])
    cost = CostVolume.apply(features(right), features(left), model["outside"], len(penalty))
    return sweep_both_ways(cost, penalty, SoftScan.apply) if sweep else cost


def stereo_step(model, optimizer, left, right, truth, sweep):
    optimizer.zero_grad()
    loss = expected_miss(stereo_energy(model, left, right, sweep), truth)
    loss.backward()
    optimizer.step()
    return loss.item()


# %% stereo_training: match_missed
def stereo_energy(model, left, right, sweep):
    def features(image):
        weights = model["stem"], model["kernels"], model["gains"]
        return residual_features(image, *weights, lambda x, gain: PixelNorm.apply(x, gain, 1e-5))

    penalty = penalty_from(model["prices"])
    cost = CostVolume.apply(features(left), features(right), model["outside"], len(penalty))
    return sweep_both_ways(cost, penalty, SoftScan.apply)


def stereo_step(model, optimizer, left, right, truth, sweep):
    optimizer.zero_grad()
    loss = expected_miss(stereo_energy(model, left, right, sweep), truth)
    loss.backward()
    optimizer.step()
    return loss.item()


# %% stereo_training: no_step
def stereo_energy(model, left, right, sweep):
    def features(image):
        weights = model["stem"], model["kernels"], model["gains"]
        return residual_features(image, *weights, lambda x, gain: PixelNorm.apply(x, gain, 1e-5))

    penalty = penalty_from(model["prices"])
    cost = CostVolume.apply(features(left), features(right), model["outside"], len(penalty))
    return sweep_both_ways(cost, penalty, SoftScan.apply) if sweep else cost


def stereo_step(model, optimizer, left, right, truth, sweep):
    optimizer.zero_grad()
    loss = expected_miss(stereo_energy(model, left, right, sweep), truth)
    loss.backward()
    return loss.item()


# %% stereo_training: stale_gradient
def stereo_energy(model, left, right, sweep):
    def features(image):
        weights = model["stem"], model["kernels"], model["gains"]
        return residual_features(image, *weights, lambda x, gain: PixelNorm.apply(x, gain, 1e-5))

    penalty = penalty_from(model["prices"])
    cost = CostVolume.apply(features(left), features(right), model["outside"], len(penalty))
    return sweep_both_ways(cost, penalty, SoftScan.apply) if sweep else cost


def stereo_step(model, optimizer, left, right, truth, sweep):
    loss = expected_miss(stereo_energy(model, left, right, sweep), truth)
    loss.backward()
    optimizer.step()
    return loss.item()


# %% stereo_training: not_trained
def stereo_energy(model, left, right, sweep):
    def features(image):
        weights = model["stem"], model["kernels"], model["gains"]
        return residual_features(image, *weights, lambda x, gain: PixelNorm.apply(x, gain, 1e-5))

    penalty = penalty_from(model["prices"])
    cost = CostVolume.apply(features(left), features(right), torch.tensor(2.0), len(penalty))
    return sweep_both_ways(cost, penalty, SoftScan.apply) if sweep else cost


def stereo_step(model, optimizer, left, right, truth, sweep):
    optimizer.zero_grad()
    loss = expected_miss(stereo_energy(model, left, right, sweep), truth)
    loss.backward()
    optimizer.step()
    return loss.item()


# %% stereo_training: wrong_type
def stereo_energy(model, left, right, sweep):
    def features(image):
        weights = model["stem"], model["kernels"], model["gains"]
        return residual_features(image, *weights, lambda x, gain: PixelNorm.apply(x, gain, 1e-5))

    penalty = penalty_from(model["prices"])
    cost = CostVolume.apply(features(left), features(right), model["outside"], len(penalty))
    return sweep_both_ways(cost, penalty, SoftScan.apply) if sweep else cost


def stereo_step(model, optimizer, left, right, truth, sweep):
    optimizer.zero_grad()
    loss = expected_miss(stereo_energy(model, left, right, sweep), truth)
    loss.backward()
    optimizer.step()
    return loss


# %% stereo_training: not_learning
def stereo_energy(model, left, right, sweep):
    def features(image):
        weights = model["stem"], model["kernels"], model["gains"]
        return residual_features(image, *weights, lambda x, gain: PixelNorm.apply(x, gain, 1e-5))

    penalty = penalty_from(model["prices"])
    cost = CostVolume.apply(features(left), features(right), model["outside"], len(penalty))
    return sweep_both_ways(cost, penalty, SoftScan.apply) if sweep else cost


def stereo_step(model, optimizer, left, right, truth, sweep):
    optimizer.zero_grad()
    loss = expected_miss(stereo_energy(model, left, right, sweep), truth)
    (-loss).backward()
    optimizer.step()
    return loss.item()


# %% stereo_training: wrong_values
def stereo_energy(model, left, right, sweep):
    def features(image):
        weights = model["stem"], model["kernels"], model["gains"]
        return residual_features(image, *weights, lambda x, gain: PixelNorm.apply(x, gain, 1e-5))

    penalty = penalty_from(model["prices"])
    cost = CostVolume.apply(features(left), features(right).detach(), model["outside"], len(penalty))
    return sweep_both_ways(cost, penalty, SoftScan.apply) if sweep else cost


def stereo_step(model, optimizer, left, right, truth, sweep):
    optimizer.zero_grad()
    loss = expected_miss(stereo_energy(model, left, right, sweep), truth)
    loss.backward()
    optimizer.step()
    return loss.item()


# %% stereo_training: passed
def stereo_energy(model, left, right, sweep):
    def norm(x, gain):
        return PixelNorm.apply(x, gain, 0.00001)

    stem, kernels, gains, outside, prices = model.values()
    penalty = penalty_from(prices)
    views = [residual_features(view, stem, kernels, gains, norm) for view in (left, right)]
    energy = CostVolume.apply(*views, outside, penalty.shape[0])
    if sweep:
        energy = sweep_both_ways(energy, penalty, SoftScan.apply)
    return energy


def stereo_step(model, optimizer, left, right, truth, sweep):
    loss = expected_miss(stereo_energy(model, left, right, sweep), truth)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad(set_to_none=False)
    return float(loss.detach())


# %% stereo_training: always_sweeps
def stereo_energy(model, left, right, sweep):
    def norm(x, g):
        return PixelNorm.apply(x, g, 1e-5)

    fl, fr = [
        residual_features(v, model["stem"], model["kernels"], model["gains"], norm) for v in (left, right)
    ]
    penalty = penalty_from(model["prices"])
    cost = CostVolume.apply(fl, fr, model["outside"], len(penalty))
    return sweep_both_ways(cost, penalty, SoftScan.apply) if sweep else cost


def stereo_step(model, optimizer, left, right, truth, sweep):
    optimizer.zero_grad()
    loss = expected_miss(stereo_energy(model, left, right, True), truth)
    loss.backward()
    optimizer.step()
    return loss.item()


# %% stereo_training: one_way
def stereo_energy(model, left, right, sweep):
    def norm(x, g):
        return PixelNorm.apply(x, g, 1e-5)

    fl, fr = [
        residual_features(v, model["stem"], model["kernels"], model["gains"], norm) for v in (left, right)
    ]
    penalty = penalty_from(model["prices"])
    cost = CostVolume.apply(fl, fr, model["outside"], len(penalty))
    return SoftScan.apply(cost, penalty) if sweep else cost


def stereo_step(model, optimizer, left, right, truth, sweep):
    optimizer.zero_grad()
    loss = expected_miss(stereo_energy(model, left, right, sweep), truth)
    loss.backward()
    optimizer.step()
    return loss.item()


# %% stereo_training: raised
def stereo_energy(model, left, right, sweep):
    def norm(x, g):
        return PixelNorm.apply(x, g, 1e-5)

    fl, fr = [
        residual_features(v, model["stem"], model["kernels"], model["gains"], norm) for v in (left, right)
    ]
    penalty = penalty_from(model["prices"])
    cost = CostVolume.apply(fl, fr, model["outside"], 16)
    return sweep_both_ways(cost, penalty, SoftScan.apply) if sweep else cost


def stereo_step(model, optimizer, left, right, truth, sweep):
    optimizer.zero_grad()
    loss = expected_miss(stereo_energy(model, left, right, sweep), truth)
    loss.backward()
    optimizer.step()
    return loss.item()


# %% stereo_training: inner_loop
def stereo_energy(model, left, right, sweep):
    def norm(x, g):
        return PixelNorm.apply(x, g, 1e-5)

    fl, fr = [
        residual_features(v, model["stem"], model["kernels"], model["gains"], norm) for v in (left, right)
    ]
    penalty = penalty_from(model["prices"])
    cost = CostVolume.apply(fl, fr, model["outside"], len(penalty))
    return torch.cat([sweep_both_ways(row[None], penalty, SoftScan.apply) for row in cost]) if sweep else cost


def stereo_step(model, optimizer, left, right, truth, sweep):
    optimizer.zero_grad()
    loss = expected_miss(stereo_energy(model, left, right, sweep), truth)
    loss.backward()
    optimizer.step()
    return loss.item()
