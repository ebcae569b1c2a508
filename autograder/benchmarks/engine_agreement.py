"""Lesson 09's reference engine against torch. Argument: how many random programs (default 10000)."""

import sys
from collections import Counter
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from gradschool.check import engines
from reference_engine import engine_from, solved

engine, mix, differing = engine_from(solved()), Counter(), 0
for seed in range(int(sys.argv[1]) if sys.argv[1:] else 10_000):
    program = engines.random_program(seed)
    mix[program.refusal or "gradients"] += 1
    if engines.disagreement(engine, program):
        differing += 1
        print(f"Seed {seed}:\n{engines.shortest_disagreement(engine, [program])}\n")
print(f"torch {torch.__version__}: {differing} of {mix.total()} programs differ.")
for outcome, count in mix.most_common():
    print(f"{count / mix.total():6.1%}  {outcome}")
sys.exit(bool(differing))
