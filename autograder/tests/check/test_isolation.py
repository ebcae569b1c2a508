"""What earlier cells left behind does not reach into a test."""

import gc

import torch
from torch.autograd.graph import saved_tensors_hooks
from torch.utils.checkpoint import checkpoint

from gradschool.check.isolation import fresh_state


def abandon_hooks():
    """As an error inside `checkpoint` does in torch 2.10."""

    def hooked():
        with saved_tensors_hooks(lambda x: x, lambda x: x):
            yield

    cycle = [hooked()]
    cycle.append(cycle)
    next(cycle[0])


def test_abandoned_hooks_that_are_collected_during_a_test_leave_its_own_alone():
    def collecting(h):
        gc.collect()
        return h.square()

    abandon_hooks()
    with fresh_state():
        x = torch.tensor(3.0, requires_grad=True)
        checkpoint(collecting, x, use_reentrant=False).backward()
    assert x.grad == 6
