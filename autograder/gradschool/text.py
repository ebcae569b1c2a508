import json


def as_text(data: bytes) -> str:
    """A notebook or a script, in whichever encoding an editor saved it."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")
