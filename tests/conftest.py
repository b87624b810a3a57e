import signal

import pytest


@pytest.fixture(autouse=True, scope="session")
def _hears_ctrl_c():
    """A run in the background of a shell inherits SIGINT as ignored."""
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
