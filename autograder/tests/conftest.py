import os

import pytest


def pytest_sessionstart(session):
    """Asking for a device that is absent stops the run: it is never a skip."""
    if os.environ.get("GRADSCHOOL_DEVICE"):
        from gradschool.check.devices import DeviceError, chosen_device

        try:
            chosen_device()
        except DeviceError as error:
            pytest.exit(str(error), returncode=1)


def pytest_configure(config):
    # The tensors are tiny, and test workers already fill the cores.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
