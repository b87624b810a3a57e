"""Silence the warnings that every candidate of a search would repeat."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from sklearn import config_context


@contextmanager
def quietly() -> Iterator[None]:
    """Ignore warnings and skip parameter checks. The final fit gives each warning once."""
    with (
        warnings.catch_warnings(action="ignore"),
        np.errstate(all="ignore"),
        config_context(skip_parameter_validation=True),
    ):
        yield
