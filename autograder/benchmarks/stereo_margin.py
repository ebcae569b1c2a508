"""How far lesson 10's graded run is from failing a right answer: stereo_margin.py [SEEDS]

The run passes if its last loss is under 0.75 of its first. It is graded with seed 0.
"""

import contextlib
import io
import statistics
import sys
import time
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from gradschool.cells import Role
from lesson_runner import answer_bank, code_of, reference, run_cell

LESSON = "10_stereo"
seeds = range(int(sys.argv[1]) if sys.argv[1:] else 30)
# Each exercise's first. Two answers can be right apart, and disagree on a callback's parameter names.
others = {}
for entry in answer_bank():
    if (entry.lesson, entry.kind) == (LESSON, "passed"):
        others.setdefault(entry.exercise, entry.source)
answers = {
    "solutions": [reference(LESSON, name) for name in code_of(LESSON, Role.TEST)],
    "other right answers": list(others.values()),
}

print(f"torch {torch.__version__}, last loss over first, {len(seeds)} seeds")
for label, sources in answers.items():
    lesson = {"__name__": "__main__"}
    with contextlib.redirect_stdout(io.StringIO()):
        for source in [*code_of(LESSON, Role.SETUP).values(), *sources]:
            run_cell(source, lesson)
    for threads in (1, 2, 4):
        torch.set_num_threads(threads)
        ratios, seconds = [], []
        for seed in seeds:
            start = time.perf_counter()
            first, last = lesson["short_run"](lesson["stereo_step"], lesson["new_model"](seed))
            seconds.append(time.perf_counter() - start)
            ratios.append(last / first)
        print(
            f"{label:20} threads {threads}: seed 0 {ratios[0]:.3f}, lowest {min(ratios):.3f}, "
            f"highest {max(ratios):.3f}, median {statistics.median(seconds):.2f} s",
            flush=True,
        )
