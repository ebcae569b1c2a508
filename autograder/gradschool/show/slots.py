def slots() -> None:
    raise NotImplementedError
