# %% line_named: write_blamed
line_named = {"doubled": 3, "log_error": 3, "spread": 1}


# %% line_named: forward_nan_blamed
line_named = {"doubled": 2, "log_error": 2, "spread": 1}


# %% line_named: infinity_blamed
line_named = {"doubled": 2, "log_error": 3, "spread": 3}


# %% line_named: infinity_blamed
line_named = {"doubled": 2, "log_error": 3, "spread": 2}


# %% line_named: wrong_prediction
line_named = {"doubled": 4, "log_error": 4, "spread": 4}


# %% line_named: passed
line_named = dict(spread=1, doubled=2, log_error=3)


# %% gradient_norms: backward_order
def gradient_norms(layers, x):
    norms = []
    for layer in layers:
        x = layer(x)
        x.register_hook(lambda grad: norms.append(grad.norm()))
    x.sum().backward()
    return torch.stack(norms)


# %% gradient_norms: wrong_values
def gradient_norms(layers, x):
    norms = []
    for layer in layers:
        x = layer(x)
        x.register_hook(lambda grad: norms.append(grad.abs().max() ** 2))
    x.sum().backward()
    return torch.stack(norms[::-1])


# %% gradient_norms: constant_factor
def gradient_norms(layers, x):
    norms = []
    for layer in layers:
        x = layer(x)
        x.register_hook(lambda grad: norms.append(grad.norm()))
    x.mean().backward()
    return torch.stack(norms[::-1])


# %% gradient_norms: overwritten_output
def gradient_norms(layers, x):
    outputs = []
    for layer in layers:
        x = layer(x)
        x.retain_grad()
        outputs.append(x)
    x.sum().backward()
    return torch.stack([h.grad.norm() for h in outputs])


# %% gradient_norms: wrong_dtype
def gradient_norms(layers, x):
    norms = []
    for layer in layers:
        x = layer(x)
        x.register_hook(lambda grad: norms.append(grad.norm().item()))
    x.sum().backward()
    return torch.tensor(norms[::-1], device=x.device)


# %% gradient_norms: passed
def gradient_norms(layers, x):
    outputs = []
    for layer in layers:
        x = layer(x.clone())
        outputs.append(x)
    return torch.stack([grad.square().sum().sqrt() for grad in torch.autograd.grad(x.sum(), outputs)])


# %% gradient_norms: passed
def gradient_norms(layers, x):
    norms = x.new_zeros(len(layers))
    for k, layer in enumerate(layers):

        def note(grad, k=k):
            norms[k] = grad.norm()

        x = layer(x)
        x.register_hook(note)
    x.backward(torch.ones_like(x))
    return norms


# %% mean_growth: nan_remains
def mean_growth(x):
    return torch.where(x == 0, 1 + x / 2, (torch.expm1(x) / x).nan_to_num())


# %% mean_growth: values_shifted
def mean_growth(x):
    return torch.where(x == 0, 1 + x / 2, torch.expm1(x) / (x + 1e-12))


# %% mean_growth: error_silenced
def mean_growth(x):
    divisor = torch.where(x == 0, 1, x)
    return torch.where(x == 0, 1, torch.expm1(x) / divisor)


# %% mean_growth: error_silenced
def mean_growth(x):
    x = x.clone()
    if x.requires_grad:
        x.register_hook(torch.nan_to_num)
    return torch.where(x == 0, 1 + x / 2, torch.expm1(x) / x)


# %% mean_growth: passed
def mean_growth(x):
    y, away = 1 + x / 2, x != 0
    y[away] = x[away].expm1() / x[away]
    return y


# %% mean_growth: passed
def mean_growth(x):
    small = x.abs() < 1e-6
    safe = torch.where(small, 1, x)
    return torch.where(small, 1 + x / 2, safe.expm1() / safe)


# %% find_writes: false_alarm
def find_writes(layers, x):
    watched, found = [], set()

    def pack(tensor):
        watched.append((current, tensor, 0))
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(pack, lambda kept: kept):
        for current, layer in enumerate(layers):
            x = layer(x)
            found |= {(saver, current) for saver, tensor, version in watched if tensor._version != version}
            watched = [
                (saver, tensor, version) for saver, tensor, version in watched if tensor._version == version
            ]
    return found


# %% find_writes: write_missed
def find_writes(layers, x):
    watched, found = [], set()

    def pack(tensor):
        watched.append((current, tensor.clone(), tensor._version))
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(pack, lambda kept: kept):
        for current, layer in enumerate(layers):
            x = layer(x)
            found |= {(saver, current) for saver, tensor, version in watched if tensor._version > version}
            watched = [
                (saver, tensor, version) for saver, tensor, version in watched if tensor._version == version
            ]
    return found


# %% find_writes: write_missed
def find_writes(layers, x):
    watched, first_write = [], {}

    def pack(tensor):
        watched.append((current, tensor, tensor._version))
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(pack, lambda kept: kept):
        for current, layer in enumerate(layers):
            x = layer(x)
            for saver, tensor, version in watched:
                if tensor._version != version:
                    first_write.setdefault(saver, current)
    return set(first_write.items())


# %% find_writes: extra_writes
def find_writes(layers, x):
    watched, found = [], set()

    def pack(tensor):
        watched.append((current, tensor, tensor._version))
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(pack, lambda kept: kept):
        for current, layer in enumerate(layers):
            x = layer(x)
            found |= {(saver, current) for saver, tensor, version in watched if tensor._version != version}
            watched = [(saver, tensor, version) for saver, tensor, version in watched if saver <= current]
    return found


# %% find_writes: wrong_layers
def find_writes(layers, x):
    watched, found = [], set()

    def pack(tensor):
        watched.append((current, tensor, tensor._version))
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(pack, lambda kept: kept):
        for current, layer in enumerate(layers):
            x = layer(x)
            found |= {(current, saver) for saver, tensor, version in watched if tensor._version != version}
            watched = [
                (saver, tensor, version) for saver, tensor, version in watched if tensor._version == version
            ]
    return found


# %% find_writes: wrong_type
def find_writes(layers, x):
    watched, found = [], set()

    def pack(tensor):
        watched.append((current, tensor, tensor._version))
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(pack, lambda kept: kept):
        for current, layer in enumerate(layers):
            x = layer(x)
            found |= {(saver, current) for saver, tensor, version in watched if tensor._version != version}
            watched = [
                (saver, tensor, version) for saver, tensor, version in watched if tensor._version == version
            ]
    return sorted(found)


# %% find_writes: passed
def find_writes(layers, x):
    saves, first_write = [], {}
    for j, layer in enumerate(layers):

        def pack(tensor, i=j):
            saves.append((i, tensor.detach(), tensor._version))

        with torch.autograd.graph.saved_tensors_hooks(pack, lambda nothing: nothing):
            x = layer(x)
        for number, (i, tensor, version) in enumerate(saves):
            if tensor._version > version:
                first_write.setdefault(number, (i, j))
    return set(first_write.values())


# %% gan_step: losses_mixed
def gan_step(real, noise, forger, judge, rate):
    forger, judge = forger.clone().requires_grad_(), judge.clone().requires_grad_()
    forger_optimizer = torch.optim.SGD([forger], lr=rate)
    judge_optimizer = torch.optim.SGD([judge], lr=rate)
    fake = noise @ forger
    scores = fake @ judge

    judge_loss = (real @ judge - 1).square().mean() + scores.square().mean()
    judge_loss.backward(retain_graph=True)
    judge_optimizer.step()

    forger_loss = (fake @ judge - 1).square().mean()
    forger_loss.backward()
    forger_optimizer.step()
    return forger.detach(), judge.detach()


# %% gan_step: old_judge
def gan_step(real, noise, forger, judge, rate):
    forger, judge = forger.clone().requires_grad_(), judge.clone().requires_grad_()
    forger_optimizer = torch.optim.SGD([forger], lr=rate)
    judge_optimizer = torch.optim.SGD([judge], lr=rate)
    fake = noise @ forger
    scores = fake @ judge.clone()

    judge_loss = (real @ judge - 1).square().mean() + scores.square().mean()
    judge_loss.backward(retain_graph=True)
    judge_optimizer.step()

    forger_loss = (scores - 1).square().mean()
    forger_loss.backward()
    forger_optimizer.step()
    return forger.detach(), judge.detach()


# %% gan_step: error_silenced
def gan_step(real, noise, forger, judge, rate):
    forger, judge = forger.clone().requires_grad_(), judge.clone().requires_grad_()
    forger_optimizer = torch.optim.SGD([forger], lr=rate)
    judge_optimizer = torch.optim.SGD([judge], lr=rate)
    fake = noise @ forger
    scores = fake @ judge

    judge_loss = (real @ judge - 1).square().mean() + scores.square().mean()
    judge_loss.backward(retain_graph=True)
    judge.data -= rate * judge.grad

    forger_loss = (scores - 1).square().mean()
    forger_loss.backward()
    forger_optimizer.step()
    return forger.detach(), judge.detach()


# %% gan_step: error_silenced
def gan_step(real, noise, forger, judge, rate):
    forger, judge = forger.clone().requires_grad_(), judge.clone().requires_grad_()
    forger_optimizer = torch.optim.SGD([forger], lr=rate)
    judge_optimizer = torch.optim.SGD([judge], lr=rate)
    fake = noise @ forger

    judge_loss = (real @ judge - 1).square().mean() + (fake.detach() @ judge).square().mean()
    judge_loss.backward()
    judge_optimizer.step()

    forger_loss = (fake.detach() @ judge - 1).square().mean()
    forger_loss.backward()
    forger_optimizer.step()
    return forger.detach(), judge.detach()


# %% gan_step: freed_graph
def gan_step(real, noise, forger, judge, rate):
    forger, judge = forger.clone().requires_grad_(), judge.clone().requires_grad_()
    forger_optimizer = torch.optim.SGD([forger], lr=rate)
    judge_optimizer = torch.optim.SGD([judge], lr=rate)
    fake = noise @ forger
    scores = fake @ judge

    judge_loss = (real @ judge - 1).square().mean() + scores.square().mean()
    judge_loss.backward()
    judge_optimizer.step()

    forger_loss = (scores - 1).square().mean()
    forger_loss.backward()
    forger_optimizer.step()
    return forger.detach(), judge.detach()


# %% gan_step: passed
def gan_step(real, noise, forger, judge, rate):
    forger, judge = forger.clone().requires_grad_(), judge.clone().requires_grad_()
    forger_optimizer = torch.optim.SGD([forger], lr=rate)
    judge_optimizer = torch.optim.SGD([judge], lr=rate)
    fake = noise @ forger
    scores = fake @ judge

    judge_loss = (real @ judge - 1).square().mean() + scores.square().mean()
    judge_loss.backward()
    judge_optimizer.step()

    forger_loss = (noise @ forger @ judge - 1).square().mean()
    forger_optimizer.zero_grad()
    forger_loss.backward()
    forger_optimizer.step()
    return forger.detach(), judge.detach()


# %% train_in_chunks: cut_too_often
def train_in_chunks(chunks, weight, rate):
    weight = weight.clone().requires_grad_()
    optimizer = torch.optim.SGD([weight], lr=rate)
    hidden = memory = weight.new_zeros(len(weight))
    for chunk in chunks:
        for x in chunk:
            memory = (memory.detach() + hidden @ weight + x) / 2
            hidden = memory.tanh()
        optimizer.zero_grad()
        hidden.square().sum().backward(retain_graph=True)
        optimizer.step()
        hidden = hidden.detach()
    return weight.detach()


# %% train_in_chunks: state_forgotten
def train_in_chunks(chunks, weight, rate):
    weight = weight.clone().requires_grad_()
    optimizer = torch.optim.SGD([weight], lr=rate)
    hidden = memory = weight.new_zeros(len(weight))
    for chunk in chunks:
        for x in chunk:
            memory = (memory + hidden @ weight + x) / 2
            hidden = memory.tanh()
        optimizer.zero_grad()
        hidden.square().sum().backward(retain_graph=True)
        optimizer.step()
        hidden = memory = torch.zeros_like(hidden)
    return weight.detach()


# %% train_in_chunks: state_forgotten
def train_in_chunks(chunks, weight, rate):
    weight = weight.clone().requires_grad_()
    optimizer = torch.optim.SGD([weight], lr=rate)
    hidden = memory = weight.new_zeros(len(weight))
    for chunk in chunks:
        for x in chunk:
            memory = (memory + hidden @ weight + x) / 2
            hidden = memory.tanh()
        optimizer.zero_grad()
        hidden.square().sum().backward(retain_graph=True)
        optimizer.step()
        hidden = memory = hidden.detach()
    return weight.detach()


# %% train_in_chunks: error_silenced
def train_in_chunks(chunks, weight, rate):
    weight = weight.clone().requires_grad_()
    optimizer = torch.optim.SGD([weight], lr=rate)
    hidden = memory = weight.new_zeros(len(weight))
    for chunk in chunks:
        for x in chunk:
            memory = (memory + hidden @ weight + x) / 2
            hidden = memory.tanh()
        optimizer.zero_grad()
        hidden.square().sum().backward(retain_graph=True)
        weight.data -= rate * weight.grad
        hidden = hidden.detach()
    return weight.detach()


# %% train_in_chunks: saved_modified
def train_in_chunks(chunks, weight, rate):
    weight = weight.clone().requires_grad_()
    optimizer = torch.optim.SGD([weight], lr=rate)
    hidden = memory = weight.new_zeros(len(weight))
    for chunk in chunks:
        for x in chunk:
            memory = (memory + hidden @ weight + x) / 2
            hidden = memory.tanh()
        optimizer.zero_grad()
        hidden.square().sum().backward(retain_graph=True)
        optimizer.step()
        hidden = hidden.detach()
        memory.detach()
    return weight.detach()


# %% train_in_chunks: freed_graph
def train_in_chunks(chunks, weight, rate):
    weight = weight.clone().requires_grad_()
    optimizer = torch.optim.SGD([weight], lr=rate)
    hidden = memory = weight.new_zeros(len(weight))
    for chunk in chunks:
        for x in chunk:
            memory = (memory + hidden @ weight + x) / 2
            hidden = memory.tanh()
        optimizer.zero_grad()
        hidden.square().sum().backward()
        optimizer.step()
        hidden = hidden.detach()
    return weight.detach()


# %% train_in_chunks: passed
def train_in_chunks(chunks, weight, rate):
    weight = weight.clone().requires_grad_()
    optimizer = torch.optim.SGD([weight], lr=rate)
    hidden = memory = weight.new_zeros(len(weight))
    for chunk in chunks:
        for x in chunk:
            memory = (memory + hidden @ weight + x) / 2
            hidden = memory.tanh()
        optimizer.zero_grad()
        hidden.square().sum().backward()
        optimizer.step()
        memory = memory.detach()
        hidden = memory.tanh()
    return weight.detach()


# %% fit_shares: freed_graph
def fit_shares(sources, target, logits, rate, steps):
    logits = logits.clone().requires_grad_()
    optimizer = torch.optim.SGD([logits], lr=rate)
    shares = logits.softmax(0)
    for _ in range(steps):
        optimizer.zero_grad()
        loss = (sources @ shares - target).square().sum()
        loss.backward()
        optimizer.step()
    return logits.detach()


# %% fit_shares: stale_graph
def fit_shares(sources, target, logits, rate, steps):
    logits = logits.clone().requires_grad_()
    optimizer = torch.optim.SGD([logits], lr=rate)
    shares = logits.softmax(0)
    for _ in range(steps):
        optimizer.zero_grad()
        loss = (sources @ shares.clone() - target).square().sum()
        loss.backward(retain_graph=True)
        optimizer.step()
    return logits.detach()


# %% fit_shares: error_silenced
def fit_shares(sources, target, logits, rate, steps):
    logits = logits.clone().requires_grad_()
    optimizer = torch.optim.SGD([logits], lr=rate)
    shares = logits.softmax(0).detach().requires_grad_()
    for _ in range(steps):
        optimizer.zero_grad()
        loss = (sources @ shares - target).square().sum()
        loss.backward()
        optimizer.step()
    return logits.detach()


# %% fit_shares: constant_factor
def fit_shares(sources, target, logits, rate, steps):
    logits = logits.clone().requires_grad_()
    optimizer = torch.optim.SGD([logits], lr=rate)
    for _ in range(steps):
        shares = logits.softmax(0)
        loss = (sources @ shares - target).square().sum()
        loss.backward()
        optimizer.step()
    return logits.detach()


# %% fit_shares: passed
def fit_shares(sources, target, logits, rate, steps):
    for _ in range(steps):
        leaf = logits.detach().requires_grad_()
        error = sources @ leaf.softmax(0) - target
        logits = logits - rate * torch.autograd.grad(error @ error, leaf)[0]
    return logits


# %% mixture_density: width_cut
def mixture_density(x, weights, means, width):
    shares = weights / weights.sum()
    z = (x[:, None] - means) / width
    bells = torch.exp(-z * z / 2) / math.sqrt(2 * math.pi * width**2)
    return bells @ shares


# %% mixture_density: weights_cut
def mixture_density(x, weights, means, width):
    shares = weights / weights.sum().item()
    z = (x[:, None] - means) / width
    bells = torch.exp(-z * z / 2) / torch.sqrt(2 * math.pi * width**2)
    return bells @ shares


# %% mixture_density: error_silenced
def mixture_density(x, weights, means, width):
    shares = weights / weights.sum().detach()
    z = (x[:, None] - means) / width
    bells = torch.exp(-z * z / 2) / torch.sqrt(2 * math.pi * width**2)
    return bells @ shares


# %% mixture_density: width_cut
def mixture_density(x, weights, means, width):
    shares = weights / weights.sum()
    z = (x[:, None] - means) / width
    bells = torch.exp(-z * z / 2) / torch.tensor(2 * math.pi * width.item() ** 2, dtype=x.dtype).sqrt()
    return bells @ shares


# %% mixture_density: passed
def mixture_density(x, weights, means, width):
    shares = weights / weights.sum()
    z = (x[:, None] - means) / width
    bells = torch.exp(-z * z / 2) / torch.sqrt(2 * math.pi * width**2)
    return bells @ shares
