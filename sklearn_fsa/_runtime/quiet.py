"""Silence the warnings that every candidate of a search would repeat."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

import numpy as np
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config

from .process_state import SharedContext

_is_quiet = ContextVar("is_quiet", default=False)


class _MatchesWhileQuiet(type):
    """Lets one filter, which all threads share, apply to the quiet threads alone."""

    def __subclasscheck__(cls, subclass: type) -> bool:
        if _is_quiet.get():
            return True
        # A candidate's own joblib tasks inherit scikit-learn's configuration, but not our context.
        is_task = bool(get_active_backend()[0].nesting_level)
        return is_task and get_config()["skip_parameter_validation"]


class _CandidateWarning(Warning, metaclass=_MatchesWhileQuiet):
    """The category of every warning that is raised inside `quietly`."""


def _own_filters() -> AbstractContextManager[object]:
    return warnings.catch_warnings(action="ignore", category=_CandidateWarning)


_shared_filters = SharedContext(_own_filters)


def restoring_filters() -> AbstractContextManager[object]:
    """Undo any change to the warning filters, even by threads that overlap in `catch_warnings`."""
    # Where each thread has filters of its own, as in free-threaded Python, there is none to share.
    return _own_filters() if getattr(sys.flags, "context_aware_warnings", 0) else _shared_filters


@contextmanager
def quietly() -> Iterator[None]:
    """Ignore this thread's warnings and skip parameter checks. The final fit gives each once."""
    with (
        restoring_filters(),
        np.errstate(all="ignore"),
        config_context(skip_parameter_validation=True),
    ):
        # Another filter may have gone in front. Moving ours leaves a gap, so do it only then.
        if not warnings.filters or warnings.filters[0][2] is not _CandidateWarning:
            warnings.simplefilter("ignore", _CandidateWarning)
        token = _is_quiet.set(True)
        try:
            yield
        finally:
            _is_quiet.reset(token)
