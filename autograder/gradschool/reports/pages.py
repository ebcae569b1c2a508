"""The templates of the pages that grading writes. Whatever is put into one is escaped."""

from functools import lru_cache
from pathlib import Path

import jinja2

from gradschool.reports.markdown import for_a_page

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    trim_blocks=True,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
)
# A question is the same on every student's page.
_TEMPLATES.filters["markdown"] = lru_cache(maxsize=256)(for_a_page)
template = _TEMPLATES.get_template
