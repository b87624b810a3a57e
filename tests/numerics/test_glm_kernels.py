"""The GLM engine's elementary functions and its bounds, each against an independent answer."""

import os
import subprocess
import sys

import numpy as np
import pytest
import statsmodels.api as sm

from sklearn_fsa._engines.glm import rows
from sklearn_fsa._engines.glm.bounds import Additions, Fitted
from sklearn_fsa._runtime.jit import in_place

from ..oracle import simulate

FAMILIES = {
    "binomial": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
}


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
from tests.oracle import MODELS, criterion, simulate
for family, model in MODELS.items():
    X, y = simulate(family, 60, 2, 0)
    found = ExhaustiveSelector(model, scoring="aic", n_features_to_select=2).fit(X, y).best_score_
    assert abs(found - criterion("aic", family, X, [0, 1], y)) < 1e-6, family
"""
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    root = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    subprocess.run([sys.executable, "-c", program], env=environment, cwd=root, check=True)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("family", FAMILIES)
def test_no_move_has_less_deviance_than_its_bound(family, seed):
    X, y = simulate(family, [40, 2000][seed % 2], 7, seed)
    X = sm.add_constant(X if seed < 2 else np.exp(X / 2))

    def fit(columns):
        return sm.GLM(y, X[:, columns], FAMILIES[family]).fit(scale=1.0, tol=1e-12)

    own, added = fit([0, 1, 2, 3]), np.array([[4, 5], [6, 7]])
    hessian = (X.T * own.model.hessian_factor(own.params, scale=1.0)) @ X
    gradient, extents = own.model.score_factor(own.params, scale=1.0) @ X, np.abs(X).max(axis=0)
    fitted = Fitted(own.params, np.linalg.inv(hessian[:4, :4]), extents[:4], np.True_)
    dropped = np.array([[0, 1, 0, 0], [0, 0, 1, 1], [0, 0, 0, 0]])
    kept = [np.flatnonzero(1 - marks) for marks in dropped]
    rises = np.array([fit(columns).deviance for columns in kept]) - own.deviance
    least = fitted.drop_costs(dropped)
    assert (least <= rises + 1e-9).all()
    assert least[:2].min() >= 0 and least.max() > 0

    blocks = hessian[added[:, :, None], added[:, None]]
    additions = Additions(
        gradient[added], hessian[:4, added].swapaxes(0, 1), blocks, extents[added]
    )
    with np.errstate(all="ignore"):
        least, _ = fitted.move_costs(dropped, additions)
    rises = [[fit([*columns, *unit]).deviance - own.deviance for columns in kept] for unit in added]
    assert (least <= rises).all()
