"""Grades the one submission in Gradescope's container, as `grade` would, into its results.json."""

import os
from pathlib import Path
from typing import Any

from nbgrader.coursedir import CourseDirectory

from gradschool.grading.classroom import Classroom
from gradschool.grading.execution import Execution
from gradschool.grading.gradebook import auto_score
from gradschool.grading.reading import Unreadable
from gradschool.grading.repair import Program
from gradschool.grading.results import Outputs, graded_notebook, verdict_of
from gradschool.grading.submissions import Submission
from gradschool.grading.workers import NoSandbox, Workers

# Gradescope allows ten minutes by default, and shows nothing of a run that passes them.
_SECONDS_FOR_A_NOTEBOOK = 480
# Its default for `output` would render HTML that a student wrote.
_FORMATS = dict.fromkeys(["output_format", "test_output_format", "test_name_format"], "text")


def unscored(message: str) -> dict[str, Any]:
    """Gradescope has no result without a score."""
    return {"score": 0, "output": f"Not graded. {message}", "tests": [], **_FORMATS}


def results_for(class_folder: Path, submitted: Path, results: Path) -> dict[str, Any]:
    classroom = Classroom(CourseDirectory(root=str(class_folder)))
    (lesson,) = classroom.blueprints
    submission = Submission(submitted, lesson, classroom.blueprints)
    try:
        program = submission.program()
    except Unreadable as error:
        return unscored(f"{error} Put that right, and submit again.")
    if program is None:
        return unscored(f"None of your files is the notebook {lesson}.ipynb. Submit that.")
    files = submission.modules() | classroom.lesson_files(lesson)

    def run(workers: Workers) -> Outputs:
        with workers:
            return Execution(program, workers, files=files, seconds=_SECONDS_FOR_A_NOTEBOOK).run()

    try:
        outputs = run(Workers("cpu", [class_folder, submitted, results]))
    except NoSandbox:
        # Docker forbids namespaces by default. File permissions then keep the tests and results safe.
        print("No namespaces here, so the submission runs as the user nobody.")
        for folder in (class_folder, results):
            folder.chmod(0o700)
        outputs = run(Workers("cpu", None, as_nobody=os.geteuid() == 0))
    return _report(program, outputs)


def _report(program: Program, outputs: Outputs) -> dict[str, Any]:
    blueprint, tests, remarks = program.blueprint, [], list(program.flags)
    cells = [
        x for x in graded_notebook(program, outputs).cells if x.metadata.get("nbgrader", {}).get("grade")
    ]
    for number, cell in enumerate(cells, start=1):
        part, points = blueprint.by_id[cell.metadata.nbgrader.grade_id], cell.metadata.nbgrader.points
        title = blueprint.titles.get(part.name, part.name)
        if part not in blueprint.answer_of:
            state = "will be marked by a person" if part in program.answers else "is unanswered"
            remarks.append(f"“{title}” ({points:g} points) {state}.")
            continue
        verdict = verdict_of(part.name, cell.outputs)
        tests.append(
            {
                "number": str(number),
                "name": title,
                "score": auto_score(cell) or 0,
                "max_score": points,
                "status": "passed" if verdict.passed else "failed",
                "output": str(verdict.for_a_class()),
                "visibility": "visible",
            }
        )
    return {"score": sum(x["score"] for x in tests), "output": "\n".join(remarks), "tests": tests, **_FORMATS}
