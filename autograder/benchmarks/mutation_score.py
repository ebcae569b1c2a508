"""How many mechanical breaks of the reference solutions the tests catch. Arguments: lesson names, and -v."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from lesson_runner import EXERCISES, LESSONS
from mutants import survivors

for lesson in [name for name in LESSONS if name in sys.argv] or LESSONS:
    results = [survivors(*exercise) for exercise in EXERCISES if exercise[0] == lesson]
    total = sum(count for count, _ in results)
    missed = [mutant for _, passing in results for mutant in passing]
    print(f"{lesson}: {total - len(missed)} of {total} caught ({1 - len(missed) / total:.0%})")
    if "-v" in sys.argv:
        print(*missed, sep="\n\n", end="\n\n")
