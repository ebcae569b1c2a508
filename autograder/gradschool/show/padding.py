def pad_explorer() -> None:
    raise NotImplementedError
