"""Provokes every message and every silent symptom that course/errors.md lists."""

import re
from urllib.parse import unquote

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

from gradschool.check import measure
from gradschool.check.processes import run_processes
from lesson_runner import ROOT, cells_of
from torch_errors import RAISES, compiled, leaf, message_of, operator, slope_of, through

INDEX = (ROOT / "course/errors.md").read_text(encoding="utf-8")
MESSAGES, SYMPTOMS = (re.findall(r"^### (.+)", part, re.MULTILINE) for part in INDEX.split("\n## ")[1:])


def gradient_of(f, x=None):
    x = leaf() if x is None else x
    f(x).sum().backward()
    return x.grad.tolist()


def a_cut_leaves_none():
    x, other = leaf(), leaf()
    (torch.tensor(x.tolist()) * other).sum().backward()
    return x.grad is None and other.grad is not None


def gradients_pile_up():
    x = leaf()
    return [gradient_of(torch.clone, x), gradient_of(torch.clone, x)] == [[1, 1, 1], [2, 2, 2]]


def ones_hide_a_missing_flip():
    return through(lambda c, x: x.flip(0), lambda c, g: g).tolist() == gradient_of(lambda x: x.flip(0))


def repeats_are_lost():
    total = torch.zeros(2)
    total[[0, 0, 0]] += 1
    return total.tolist() == [1, 0]


def a_write_to_a_copy_is_lost():
    x = torch.zeros(2)
    x.flip(0)[0] = 1
    return not x.any()


def data_corrupts():
    def scaled_afterwards(x):
        y = x.exp()
        y.data.zero_()
        return y

    return gradient_of(scaled_afterwards) == [0, 0, 0]


def slice_assignment_copies_the_whole_table():
    def fill(x):
        table = x.clone()
        for i in range(1, len(x)):
            table[i] = table[i - 1] + 1
        table.sum().backward()

    short, long = (measure(lambda n=n: fill(leaf(*[1.0] * n))).allocated_bytes for n in (100, 200))
    return long > 3.5 * short


def an_intermediate_is_a_constant():
    class Sine(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: ctx.save_for_backward(x.cos()) or x.sin())
        backward = staticmethod(lambda ctx, g: g * ctx.saved_tensors[0])

    ours, true = (gradient_of(lambda x, f=f: x * slope_of(f, x)) for f in (Sine.apply, torch.sin))
    return torch.autograd.gradcheck(Sine.apply, leaf()) and ours != pytest.approx(true)


def an_unmarked_write_is_skipped():
    class Double(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.mul_(2))
        backward = staticmethod(lambda ctx, g: 2 * g)

    def doubled(x):
        h = x.clone()
        Double.apply(h)
        return h

    return gradient_of(doubled) == [1, 1, 1]


def a_checkpoint_reads_the_last_gain():
    def scaled(x):
        for gain in (1, 2):
            x = checkpoint(lambda h: (gain * h).square(), x, use_reentrant=False)  # noqa: B023
        return x

    return gradient_of(scaled, leaf(1.0)) == [32]  # The slope of 4x⁴ at 1 is 16.


def a_checkpoint_counts_a_batch_twice():
    norm = nn.BatchNorm1d(1)
    checkpoint(norm, torch.tensor([[1.0], [2.0]]), use_reentrant=False).sum().backward()
    return norm.num_batches_tracked == 2


def a_checkpoint_hides_a_write():
    def overwrites(x):
        h = 2 * x
        h += h.sin()
        return h.cos()

    got = gradient_of(lambda x: checkpoint(overwrites, x, use_reentrant=False))
    return got != pytest.approx(gradient_of(lambda x: (2 * x + (2 * x).sin()).cos()))


def autocast_loses_digits():
    a = torch.tensor([[101.0]])
    with torch.autocast("cpu", dtype=torch.bfloat16):
        result = a @ a - torch.tensor([[10200.0]])
    return result.dtype == torch.float32 and result.item() < 0


def clipping_sees_the_scale():
    w = torch.zeros(1, requires_grad=True)
    optimizer, scaler = torch.optim.SGD([w], lr=1), torch.amp.GradScaler("cpu")
    scaler.scale(w.sum()).backward()
    nn.utils.clip_grad_norm_([w], 1)
    scaler.step(optimizer)
    return w.item() == pytest.approx(-(2**-16))


def the_optimizer_holds_old_parameters():
    model = nn.Linear(1, 1)
    optimizer, before = torch.optim.SGD(model.parameters(), lr=1), model.bias.item()
    model.load_state_dict(model.state_dict(), assign=True)
    model(torch.ones(1)).backward()
    optimizer.step()
    return model.bias.grad == 1 and model.bias == before


def a_total_keeps_every_graph():
    short, long = (measure(lambda n=n: sum(leaf().exp().sum() for _ in range(n))).held_bytes for n in (2, 20))
    return long > 5 * short


def a_recorded_output_is_overwritten():
    model, recorded = nn.Sequential(nn.Identity(), nn.ReLU(inplace=True)), []
    model[0].register_forward_hook(lambda layer, inputs, output: recorded.append(output))
    model(-torch.ones(1))
    return recorded[0] == 0


def a_gather_has_no_graph():
    def program(dist):
        dist.all_gather(parts := [torch.empty(3, dtype=torch.float64) for _ in range(2)], leaf())
        return torch.cat(parts).requires_grad

    return run_processes(program, 2) == [False, False]


def zeroing():
    def kernel(x):
        x.detach().numpy().fill(0)

    return operator("zero", kernel, lambda x: None, schema="(Tensor x) -> ()")


def an_undeclared_write_is_removed():
    zero = zeroing()

    def cleared(x):
        h = x + 1
        zero(h)
        return h

    return not cleared(torch.ones(2)).any() and compiled(cleared)(torch.ones(2)).all()


def an_undeclared_write_corrupts():
    def cleared_afterwards(x):
        y = x.exp()
        zeroing()(y)
        return y

    return gradient_of(cleared_afterwards) == [0, 0, 0]


def a_wrong_fake_is_believed():
    twice = operator("twice", lambda x: x.repeat(2), torch.empty_like)

    def mean(x):
        return twice(x).sum() / twice(x).shape[0]

    return (mean(torch.ones(2)), compiled(mean)(torch.ones(2))) == (1, 2)


def an_unused_output_gives_zeros():
    a, b = leaf(), leaf()
    compiled(lambda a, b: (a.sin().sum(), b.sin().sum()))(a, b)[0].backward()
    return b.grad.tolist() == [0, 0, 0]


HAPPENS = {
    "A parameter's gradient is None, and the others train": a_cut_leaves_none,
    "Gradients grow from step to step": gradients_pile_up,
    "A backward passes its test and is still wrong": ones_hide_a_missing_flip,
    "A repeated index gets only one of its gradients": repeats_are_lost,
    "A write has no effect": a_write_to_a_copy_is_lost,
    "One argument of a custom Function never trains": lambda: (
        through(lambda c, x: x * 2, lambda c, g: None) is None
    ),
    "A custom Function's gradient is too large": lambda: (
        through(lambda c, x: x * 1, lambda c, g: g.expand(4, 3)).tolist() == [4, 4, 4]
    ),
    "Gradients are wrong only at the border": lambda: (
        gradient_of(lambda x: F.pad(x[None], (1, 1), "replicate")) == [2, 1, 2]
    ),
    "A crop comes back empty": lambda: F.pad(leaf(), (2, 0))[2:-0].numel() == 0,
    "The error went away, and the gradient is wrong": data_corrupts,
    "Two ways to take a minimum give different gradients": lambda: (
        gradient_of(lambda x: torch.minimum(x, torch.ones(3))) == [0.5, 0, 0]
        and gradient_of(lambda x: torch.where(x <= 1, x, 1)) == [1, 0, 0]
    ),
    "Backward is far slower than forward": slice_assignment_copies_the_whole_table,
    "A Function passes gradcheck, and a gradient penalty trains badly": an_intermediate_is_a_constant,
    "The gradient skips a Function that writes in place": an_unmarked_write_is_skipped,
    "Checkpointing changes the gradient": a_checkpoint_reads_the_last_gain,
    "Batch norm's statistics change with checkpointing": a_checkpoint_counts_a_batch_twice,
    "A version error goes away with checkpointing": a_checkpoint_hides_a_write,
    "A float32 result is imprecise under autocast": autocast_loses_digits,
    "With a GradScaler and clipping, the loss does not fall": clipping_sees_the_scale,
    "A parameter has a gradient, and never changes": the_optimizer_holds_old_parameters,
    "Memory use grows at every step": a_total_keeps_every_graph,
    "A forward hook records the wrong values": a_recorded_output_is_overwritten,
    "A contrastive loss trains worse in several processes": a_gather_has_no_graph,
    "Compiled code skips a custom operator": an_undeclared_write_is_removed,
    "A gradient is wrong after a custom operator has run": an_undeclared_write_corrupts,
    "A custom operator's result is right in eager mode and wrong when compiled": a_wrong_fake_is_believed,
    "An unused parameter decays, but only when compiled": an_unused_output_gives_zeros,
}


@pytest.mark.parametrize("heading", MESSAGES)
def test_the_message_can_be_provoked(heading):
    message = heading.strip("`")
    assert message in message_of(message)


@pytest.mark.parametrize("heading", SYMPTOMS)
def test_the_symptom_happens_without_an_error(heading):
    assert HAPPENS[heading]()


def test_every_entry_links_to_a_section_that_exists():
    links = re.findall(r"\]\(\.\./release/(\w+)/\1\.ipynb#(.+?)\)$", INDEX, re.MULTILINE)
    assert len(links) == len(RAISES) + len(HAPPENS)
    for lesson, anchor in links:
        prose = "\n".join(cell["source"] for cell in cells_of(lesson))
        assert unquote(anchor) in [h.replace(" ", "-") for h in re.findall(r"^## (.*)", prose, re.MULTILINE)]
