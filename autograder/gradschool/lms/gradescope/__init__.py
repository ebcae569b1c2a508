"""Gradescope's autograder: `bundle` makes the zip, and `__main__` is what runs there."""
