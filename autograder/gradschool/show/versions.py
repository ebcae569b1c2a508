def saves() -> None:
    raise NotImplementedError


def version_stepper() -> None:
    raise NotImplementedError
