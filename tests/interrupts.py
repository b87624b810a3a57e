"""Press Ctrl-C during a fit."""

import os
import signal
import sys
import threading
import time

import pytest

# Ctrl-C may land in a finaliser, which drops it, or leave joblib with tasks to cancel.
ignores_lost_interrupts = pytest.mark.filterwarnings(
    "ignore::pytest.PytestUnraisableExceptionWarning", "ignore:.* tasks .*:UserWarning"
)


def assert_ctrl_c_ends(estimator, X, y, after=0.3):
    """The fit raises, leaves the estimator unfitted, and every thread then leaves the package."""
    timer = threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            estimator.fit(X, y)
    finally:
        timer.cancel()
    assert not hasattr(estimator, "support_")
    for _ in range(600):
        if not (frames := list(filter(_is_ours, sys._current_frames().values()))):
            break
        time.sleep(0.05)
    assert not frames


def _is_ours(frame):
    return frame is not None and (
        frame.f_globals["__name__"].startswith("sklearn_fsa") or _is_ours(frame.f_back)
    )
