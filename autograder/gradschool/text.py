import json
import re


def as_text(data: bytes) -> str:
    """A notebook or a script, in UTF-8, 16 or 32. A byte that makes no sense becomes one U+FFFD."""
    return data.decode(json.detect_encoding(data), "replace")


def printable(text: str) -> str:
    """One line that a terminal only shows. Names come from students, and a terminal obeys control codes."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", "?", text)


def as_number(points: float) -> str:
    """Without the noise that adding and scaling points leaves."""
    return f"{round(points, 4):g}"
