"""What `explain` costs, beside anomaly mode, as a multiple of a plain forward and backward."""

import time
import warnings
from contextlib import nullcontext
from statistics import median

import torch
from torch import nn

import gradschool

ROUNDS, STEPS = 15, 5
warnings.filterwarnings("ignore", "Anomaly Detection")
torch.manual_seed(0)
blocks = [
    layer for _ in range(6) for layer in (nn.Conv2d(16, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(True))
]
net, images = nn.Sequential(*blocks), torch.randn(16, 16, 32, 32)
costs = torch.randn(201, 8, requires_grad=True)


def conv_net():
    net.zero_grad()
    net(images).square().mean().backward()


def slice_updates():
    table = costs.clone()
    for i in range(200):
        table[i + 1] = table[i] * 0.5 + 1
    table.sum().backward()


WATCHERS = {
    "Plain": nullcontext,
    "`detect_anomaly`": torch.autograd.detect_anomaly,
    "`explain(numerical=False)`": lambda: gradschool.explain(numerical=False),
    "`explain()`": gradschool.explain,
}


def seconds(watcher, program):
    start = time.perf_counter()
    with watcher():
        for _ in range(STEPS):
            program()
    return time.perf_counter() - start


programs = (conv_net, slice_updates)
# Interleaved, so that a busy moment on the machine falls on every row alike.
rounds = [
    {(name, x): seconds(watcher, x) for x in programs for name, watcher in WATCHERS.items()}
    for _ in range(ROUNDS)
]
print("| | Conv net | 200 slice updates |\n|:--|--:|--:|")
for name in list(WATCHERS)[1:]:
    ratios = [median(times[name, x] / times["Plain", x] for times in rounds) for x in programs]
    print(f"| {name} | {ratios[0]:.2f} | {ratios[1]:.2f} |")
