def gradient_path() -> None:
    raise NotImplementedError
