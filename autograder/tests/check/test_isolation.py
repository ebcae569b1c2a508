"""What earlier cells left behind does not reach into a test."""

import gc

import torch
from torch.autograd.graph import saved_tensors_hooks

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
    packed = []
    abandon_hooks()
    with fresh_state(), saved_tensors_hooks(packed.append, lambda _: None):
        gc.collect()
        torch.ones(1, requires_grad=True).exp()
    assert len(packed) == 1
