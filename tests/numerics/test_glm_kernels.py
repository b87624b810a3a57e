"""The GLM engine's elementary functions, each against an independent answer."""

import os
import subprocess
import sys

import numpy as np
import pytest

from sklearn_fsa._engines.glm import rows
from sklearn_fsa._runtime.jit import in_place


@in_place
def exps_and_logs(x, exps, logs):
    for i in range(len(x)):
        exps[i] = rows._exp(x[i])
        logs[i] = rows._log(np.exp(x[i]))


def test_exp_and_log():
    x = np.r_[
        np.linspace(-700, 700, 20_001), np.linspace(-1, 1, 20_001), np.log(2) * np.r_[-9:9:0.5]
    ]
    exps, logs = np.empty((2, len(x)))
    exps_and_logs(x, exps, logs)
    np.testing.assert_allclose(exps, np.exp(x), rtol=1e-13)
    np.testing.assert_allclose(exps[abs(x) <= 1], np.exp(x[abs(x) <= 1]), rtol=1e-15)
    np.testing.assert_allclose(logs, x, rtol=1e-15, atol=1e-15)
    exps_and_logs(np.array([-np.inf, 1e9]), exps, logs)
    np.testing.assert_allclose(exps[:2], np.exp([-700, 700]), rtol=1e-13)


@pytest.mark.slow
def test_kernels_give_the_same_answers_uncompiled():
    program = """
from sklearn_fsa import ExhaustiveSelector
from sklearn_fsa._engines.glm.solver import GLMSolver
from tests.oracle import MODELS, criterion, simulate
GLMSolver.plain_seconds = 0
for family, model in MODELS.items():
    X, y = simulate(family, 60, 2, 0)
    found = ExhaustiveSelector(model, scoring="aic", n_features_to_select=2).fit(X, y).best_score_
    assert abs(found - criterion("aic", family, X, [0, 1], y)) < 1e-6, family
"""
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    root = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    subprocess.run([sys.executable, "-c", program], env=environment, cwd=root, check=True)
