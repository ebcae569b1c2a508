"""The stand-ins for `torch.distributed` and DDP, beside the real ones on two gloo processes.

Run as a program, this file is one of those processes.
"""

import inspect
import json
import os
import socket
import subprocess
import sys
import warnings
from datetime import timedelta
from functools import partial
from pathlib import Path

import pytest
import torch
from torch import nn

from gradschool.cells import Role
from gradschool.check import data_parallel
from gradschool.check.processes import Process, ProcessMismatch, run_processes
from lesson_runner import code_of, reference, run_cell

LESSON = "12_training_loops"
LOOPBACK = [name for _, name in socket.if_nameindex() if name in ("lo", "lo0")]
needs_gloo = pytest.mark.skipif(
    not (torch.distributed.is_available() and torch.distributed.is_gloo_available() and LOOPBACK),
    reason="needs gloo and a loopback interface",
)


def own_numbers(dist, *shape):
    generator = torch.Generator().manual_seed(dist.get_rank())
    return torch.randint(1, 9, shape, generator=generator).float()


def described(tensor):
    return [tensor.tolist(), tensor._version, tensor.requires_grad]


def error_type(call, *arguments):
    with pytest.raises(Exception) as caught:
        call(*arguments)
    return caught.typename


def collectives(dist):
    seen = {"world": dist.get_world_size()}
    x = own_numbers(dist, 2, 3)
    parts = [torch.empty(3, 2), torch.empty(3, 2)]
    seen["returns"] = dist.all_gather(tensor_list=parts, tensor=x.T.clone().requires_grad_() * 2)
    seen["all_gather"] = list(map(described, parts))
    for name in ("SUM", "AVG", "MAX", "MIN", "PRODUCT"):
        dist.all_reduce(tensor=(total := x.clone()), op=getattr(dist.ReduceOp, name))
        seen[name] = total.tolist()
    dist.all_reduce(transposed := x.clone().T, async_op=True).wait()
    seen["transposed"] = described(transposed)
    dist.reduce_scatter(output=(own := torch.empty(3)), input_list=list(x))
    seen["reduce_scatter"] = described(own)
    bad_lists = [[x], (x, x), [x.T, x.T], [x.double(), x.double()]]
    seen["refusals"] = [error_type(dist.all_gather, bad, x) for bad in bad_lists]
    return seen


def two_steps(lesson, compute, wrap, dist):
    torch.manual_seed(dist.get_rank())
    model = wrap(lesson["ThreeLayers"](compute).double())
    steps = []
    try:
        for _ in range(2):
            model(own_numbers(dist, 1, 2).double())[0].sum().backward()
            grads = [p.grad for p in model.parameters()]
            steps.append([grad if grad is None else grad.round(decimals=8).tolist() for grad in grads])
    except RuntimeError as error:
        steps.append(str(error).partition(".")[0])
    return steps


def gathered(lesson, dist):
    x = own_numbers(dist, 2, 3).requires_grad_()
    y = lesson["GatherRows"].apply(x, dist)
    y.backward(own_numbers(dist, 3, 4).T)
    return [y.tolist(), x.grad.tolist()]


def programs(wrapper_for):
    lesson = {}
    for name, source in code_of(LESSON, Role.SETUP).items():
        run_cell(source.replace("check.begin()", "") if name == "imports" else source, lesson)
    run_cell(reference(LESSON, "gather_rows"), lesson)
    again = lesson["reentrant_checkpoint"]
    forwards = lesson["ddp_programs"] | {
        "shared": lambda a, b, c, x: [c(again(b, again(b, a(x))))],
        "frozen input": lambda a, b, c, x: [c(b(again(a, x)))],
        # Everything is ready after the first inner pass, so the second goes unnoticed and is not averaged.
        "late": lambda a, b, c, x: [c(b(again(a, again(a, x.requires_grad_()))))],
    }

    def under_ddp(compute, dist):
        return two_steps(lesson, compute, wrapper_for(dist), dist)

    found = {name: partial(under_ddp, compute) for name, compute in forwards.items()}
    return found | {"collectives": collectives, "gather_rows": partial(gathered, lesson)}


def be_a_real_process(rank, folder):
    dist = torch.distributed
    store = dist.FileStore(str(folder / "store"), 2)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=2, timeout=timedelta(seconds=120))
    real = programs(lambda dist: nn.parallel.DistributedDataParallel)
    (folder / f"{rank}.json").write_text(json.dumps({name: run(dist) for name, run in real.items()}))
    dist.barrier()
    dist.destroy_process_group()


@pytest.mark.slow
@needs_gloo
def test_the_stand_ins_do_what_two_gloo_processes_do(tmp_path):
    paths = [str(Path(__file__).parents[n]) for n in (1, 2)]
    env = os.environ | {"GLOO_SOCKET_IFNAME": LOOPBACK[0], "PYTHONPATH": os.pathsep.join(paths)}
    children = [subprocess.Popen([sys.executable, __file__, str(r), tmp_path], env=env) for r in (0, 1)]
    try:
        assert [child.wait(timeout=180) for child in children] == [0, 0]
    finally:
        for child in children:
            child.kill()
    real = [json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1)]
    ours = programs(lambda dist: partial(data_parallel.DistributedDataParallel, process_group=dist))
    with warnings.catch_warnings(action="ignore"):
        for name, program in ours.items():
            assert run_processes(program, 2) == [results[name] for results in real], name
    assert real[0]["times_zero"] == real[1]["times_zero"]
    assert real[0]["late"] != real[1]["late"]


@needs_gloo
@pytest.mark.parametrize("name", ["get_rank", "get_world_size", "all_gather", "all_reduce", "reduce_scatter"])
def test_the_parameters_have_the_real_names(name):
    ours, real = (inspect.signature(getattr(x, name)) for x in (Process(0, 1, []), torch.distributed))
    assert list(ours.parameters) == list(real.parameters)


def test_a_program_prints_once_and_draws_the_same_numbers_in_each_of_its_runs(capsys):
    def program(dist):
        print("process", dist.get_rank())
        x = torch.rand(2)
        dist.all_gather(parts := [torch.empty(2) for _ in range(3)], x)
        return parts[dist.get_rank()].equal(x)

    assert run_processes(program, 3) == [True] * 3
    assert capsys.readouterr().out == "process 0\nprocess 1\nprocess 2\n"


@pytest.mark.parametrize(
    "program",
    [
        lambda dist: dist.get_rank() or dist.all_reduce(torch.ones(1)),
        lambda dist: dist.all_reduce(torch.ones(1 + dist.get_rank())),
    ],
    ids=["one leaves it out", "other shapes"],
)
def test_calls_that_differ_raise_and_do_not_hang(program):
    with pytest.raises(ProcessMismatch, match="process 0 calls all_reduce"):
        run_processes(program, 2)


@pytest.mark.parametrize("tensor", [torch.ones(4)[::2], torch.ones(()).expand(2)], ids=["gaps", "expanded"])
def test_all_reduce_refuses_memory_that_is_not_one_block(tensor):
    with pytest.raises(ValueError, match="contiguous"):
        run_processes(lambda dist: dist.all_reduce(tensor), 2)


if __name__ == "__main__":
    be_a_real_process(int(sys.argv[1]), Path(sys.argv[2]))
