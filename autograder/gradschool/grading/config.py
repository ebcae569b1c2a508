"""nbgrader's settings for this course. A class folder's nbgrader_config.py calls `configure`."""

from pathlib import Path

from traitlets.config import Config

from gradschool.grading.converters import AUTOGRADE_STEPS, SANITIZE_STEPS, wrap_converters
from gradschool.grading.exchange import wrap_exchange
from gradschool.lessons.releases import configure_generation, nbgrader_steps


def configure(c: Config, root: Path) -> None:
    configure_generation(c, root)
    wrap_converters()
    wrap_exchange()
    c.Autograde.sanitize_preprocessors = list(SANITIZE_STEPS)
    c.Autograde.autograde_preprocessors = list(AUTOGRADE_STEPS)
    c.AssignLatePenalties.plugin_class = "gradschool.grading.lateness.PerDayPenalty"
    c.GenerateFeedback.preprocessors = [
        *nbgrader_steps("GetGrades"),
        "gradschool.grading.preprocessors.WithholdSecrets",
        "nbconvert.preprocessors.CSSHTMLHeaderPreprocessor",
    ]
    c.GenerateFeedback.exporter_class = "gradschool.reports.formgrader.FeedbackExporter"
