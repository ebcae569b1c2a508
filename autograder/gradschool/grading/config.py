"""nbgrader's settings for this course. A class folder's nbgrader_config.py calls `configure`."""

import logging
from pathlib import Path

from traitlets.config import Config

from gradschool.environment import put_scripts_on_path


def silent_log() -> logging.Logger:
    log = logging.Logger("nbgrader", logging.ERROR)
    log.addHandler(logging.NullHandler())
    return log


def _nbgrader(*names: str) -> list[str]:
    return [f"nbgrader.preprocessors.{name}" for name in names]


def _ours(name: str) -> str:
    return f"gradschool.grading.preprocessors.{name}"


def configure(c: Config, root: Path) -> None:
    # nbgrader runs `alembic` by name whenever it makes a gradebook.
    put_scripts_on_path()
    c.CourseDirectory.root = str(root)
    c.GenerateAssignment.preprocessors = [
        *_nbgrader("IncludeHeaderFooter", "InstantiateTests", "LockCells"),
        _ours("ClearSolutionsKeepingStarters"),
        *_nbgrader("ClearOutput", "CheckCellMetadata", "ComputeChecksums", "SaveCells"),
        *_nbgrader("ClearHiddenTests", "ClearMarkScheme", "ComputeChecksums", "CheckCellMetadata"),
    ]
    # A rubric lives in its read-only prompt, which autograde restores for the marker to see.
    c.ClearMarkScheme.enforce_metadata = False

    # The first pass repairs the notebook and runs it in the sandbox, so the second only has to score it.
    c.Autograde.sanitize_preprocessors = ["gradschool.grading.plugin.RepairAndRun"]
    c.Autograde.autograde_preprocessors = _nbgrader(
        "SaveAutoGrades", "AssignLatePenalties", "CheckCellMetadata"
    )
    c.AssignLatePenalties.plugin_class = "gradschool.grading.lateness.PerDayPenalty"
    c.GenerateFeedback.preprocessors = [
        *_nbgrader("GetGrades"),
        _ours("WithholdSecrets"),
        "nbconvert.preprocessors.CSSHTMLHeaderPreprocessor",
    ]
