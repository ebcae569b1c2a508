"""%%explain"""

import linecache
from typing import Any

from IPython.core.error import UsageError
from IPython.display import display

from gradschool.card import card_html, inline_html
from gradschool.tracing.findings import Report
from gradschool.tracing.session import explain


def explain_cell(shell: Any, options: str, cell: str) -> None:
    if options.split() not in ([], ["--no-numerical"]):
        raise UsageError("%%explain takes one option: --no-numerical")
    # The blank line stands for the magic's own, so that the numbers are those in the editor.
    python = "\n" + shell.transform_cell(cell)
    file = f"<explained cell {shell.execution_count}>"
    linecache.cache[file] = (len(python), None, python.splitlines(keepends=True), file)
    code = compile(python, file, "exec")
    report = Report()
    try:
        with explain(numerical=not options.strip(), quiet=True) as report:
            exec(code, shell.user_ns)
    except Exception as error:
        if not report.findings:
            raise
        # The card says more than a traceback through torch would.
        summary = [f"{type(error).__name__}: {error}"]
        error._render_traceback_ = lambda: summary  # type: ignore[attr-defined]
        raise
    finally:
        _show(report)


def _show(report: Report) -> None:
    lines = "".join(f"<div>{inline_html(line) or '&nbsp;'}</div>" for line in str(report).splitlines())
    picture = report.picture._repr_html_() if report.picture else ""
    page = card_html("✗" if report.findings else "✓", lines + picture)
    display({"text/html": page, "text/plain": str(report)}, raw=True)
