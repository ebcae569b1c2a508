"""Stands in for `DistributedDataParallel` with its default options, on the processes of `processes`."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import Variable

from gradschool import torch_internals as internals
from gradschool.check.processes import Process


class DistributedDataParallel(nn.Module):
    """Averages the gradients in one bucket, and raises the real errors. It leaves buffers alone."""

    def __init__(self, module: nn.Module, *, process_group: Process) -> None:
        super().__init__()
        self.module, self.process_group = module, process_group
        self._watched = [parameter for parameter in module.parameters() if parameter.requires_grad]
        self._ready: set[int] = set()
        self._listening = False
        own = nn.utils.parameters_to_vector(module.parameters()).detach()
        everyones = [torch.empty_like(own) for _ in range(process_group.get_world_size())]
        process_group.all_gather(everyones, own)
        _fill([parameter.detach() for parameter in module.parameters()], everyones[0])
        for index, parameter in enumerate(self._watched):
            parameter.register_post_accumulate_grad_hook(partial(self._mark_ready, index))

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if torch.is_grad_enabled():
            if self._ready:
                raise RuntimeError(
                    "Expected to have finished reduction in the prior iteration before starting a new one."
                )
            self._listening = True
        return self.module(*inputs, **kwargs)

    def _mark_ready(self, index: int, parameter: Tensor) -> None:
        if not self._listening:
            return
        if index in self._ready:
            raise RuntimeError("Expected to mark a variable ready only once.")
        self._ready.add(index)
        if len(self._ready) == len(self._watched):
            # At the end of the innermost backward pass, which may be that of a reentrant checkpoint.
            internals.engine_of(Variable).queue_callback(self._average)

    def _average(self) -> None:
        gradients = [parameter.grad for parameter in self._watched if parameter.grad is not None]
        bucket = nn.utils.parameters_to_vector(gradients)
        self.process_group.all_reduce(bucket, op=self.process_group.ReduceOp.AVG)
        _fill(gradients, bucket)
        self._ready, self._listening = set(), False


def _fill(tensors: list[Tensor], vector: Tensor) -> None:
    for tensor, values in zip(tensors, vector.split([x.numel() for x in tensors]), strict=True):
        tensor.copy_(values.view_as(tensor))
