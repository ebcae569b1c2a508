"""Plants copies in simulated classes, and counts what the report lists: copied_work.py [WRITERS]

WRITERS chooses among the three sets of ten model-written students: `ab`, or `abc` by default.
Classes of up to 30 are those students. Larger ones are generated from them: see `copied_classes.py`.
"""

import random
import sys
import time
from collections import Counter
from itertools import combinations
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from copied_classes import LESSONS, disguised, generated_class, independent_class, master_of, public_work
from gradschool.reports.copied_work import find_copied_work

WRITERS = sys.argv[1] if sys.argv[1:] else "abc"
# For each kind: the students involved, the share of answers copied, and whether the words are kept.
COPIES = {
    "whole": (2, 1, True),
    "code only": (2, 1, False),
    "a third": (2, 1 / 3, True),
    "ring of 3": (3, 1, True),
    "ring of 6": (6, 1, True),
    "ring of 4, code only": (4, 1, False),
}
PASTES = {
    "whole": (1, True),
    "code only": (1, False),
    "a third": (1 / 3, True),
    "a third, code only": (1 / 3, False),
}
LARGE = (150, 300, 600)


def make_class(lesson, size, rng):
    if size in LARGE:
        return generated_class(lesson, size, rng, WRITERS)
    return dict(rng.sample(sorted(independent_class(lesson, WRITERS).items()), size))


def copy_into(own, source, lesson, share, keep_words, rng):
    chosen = rng.sample(sorted(source), round(share * len(source)))
    return own | disguised(lesson, {name: source[name] for name in chosen}, rng, keep_words=keep_words)


def plant_copies(lesson, answers, kinds, rng, counts):
    free, planted = rng.sample(sorted(answers), len(answers)), {}
    for kind in kinds:
        students, share, keep_words = COPIES[kind]
        source, *copiers = group = [free.pop() for _ in range(students)]
        for copier in copiers:
            answers[copier] = copy_into(answers[copier], answers[source], lesson, share, keep_words, rng)
        planted |= dict.fromkeys(combinations(sorted(group), 2), kind)
    found = find_copied_work(master_of(lesson), answers)
    listed = {pair.folders for pair in found.pairs}
    for pair, kind in planted.items():
        counts[kind, "planted"] += 1
        counts[kind, "found"] += pair in listed
    counts["innocent pairs"] += len(listed - planted.keys())
    counts["pairs"] += len(answers) * (len(answers) - 1) // 2 - len(planted)


def plant_pastes(lesson, answers, rng, counts):
    """A third of the class pastes."""
    planted = {x: rng.choice(sorted(PASTES)) for x in rng.sample(sorted(answers), len(answers) // 3)}
    answered = set().union(*answers.values())
    public = {name: text for name, text in public_work(lesson).items() if name in answered}
    for folder, kind in planted.items():
        answers[folder] = copy_into(answers[folder], public, lesson, *PASTES[kind], rng)
    found = find_copied_work(master_of(lesson), answers)
    listed = {finding.folders[0] for finding in found.like_public}
    for folder, kind in planted.items():
        counts[kind, "planted"] += 1
        counts[kind, "found"] += folder in listed
    counts["innocent students"] += len(listed - planted.keys())
    counts["students"] += len(answers) - len(planted)
    counts["pairs listed"] += len(found.pairs)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|")


def found_of(counts, kinds):
    return [f"{counts[kind, 'found']} / {counts[kind, 'planted']}" for kind in kinds]


def main():
    sizes = [size for size in (5, 10, 20, 30) if size <= 10 * len(WRITERS)] + list(LARGE)
    copies, pastes = {size: Counter() for size in sizes}, {size: Counter() for size in sizes}
    for size in sizes:
        for lesson in LESSONS:
            for seed in range(2 if size in LARGE else 30):
                rng = random.Random(f"{lesson} {size} {seed}")
                answers = make_class(lesson, size, rng)
                kinds = list(COPIES) * 4 if size in LARGE else [list(COPIES)[seed % len(COPIES)]]
                kinds = [kind for kind in kinds if COPIES[kind][0] < size]
                plant_copies(lesson, dict(answers), kinds, rng, copies[size])
                if size in LARGE or seed < 10:
                    plant_pastes(lesson, dict(answers), rng, pastes[size])
                    pastes[size]["classes"] += 1
                copies[size]["classes"] += 1
    print("Copies between students: pairs found / planted")
    row("Students", "Classes", *COPIES, "Innocent pairs listed")
    for size, counts in copies.items():
        innocent = f"{counts['innocent pairs']} / {counts['pairs']}"
        row(size, counts["classes"], *found_of(counts, COPIES), innocent)
    print("\nA third of the class pastes the public solutions: students found / planted")
    row("Students", "Classes", *PASTES, "Innocent students listed", "Pairs listed")
    for size, counts in pastes.items():
        innocent = f"{counts['innocent students']} / {counts['students']}"
        row(size, counts["classes"], *found_of(counts, PASTES), innocent, counts["pairs listed"])
    print()
    for lesson in LESSONS:
        found = find_copied_work(master_of(lesson), independent_class(lesson, WRITERS))
        print(f"{lesson}, nothing planted: {len(found.pairs)} pairs, {len(found.like_public)} like public")
        answers = list(generated_class(lesson, max(LARGE), random.Random(0), WRITERS).items())
        seconds = [min(cpu_seconds(lesson, dict(answers[:size])) for _ in range(3)) for size in LARGE]
        for size, taken in zip(LARGE, seconds, strict=True):
            print(f"  {size} students: {taken:.2f} CPU seconds, {taken / seconds[0]:.1f} times the first")


def cpu_seconds(lesson, answers):
    start = time.process_time()
    find_copied_work(master_of(lesson), answers)
    return time.process_time() - start


if __name__ == "__main__":
    main()
