"""A graded notebook course on PyTorch autograd. Notebooks import `check` and `show` from here."""
