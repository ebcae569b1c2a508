class UserError(Exception):
    """Bad input, or a thing that cannot be done. The message names the cause; no traceback is needed."""
