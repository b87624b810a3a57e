"""The screen's range for each move, and its verdict on redundancy, against single fits."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_fsa import FeasibleSolutionSelector
from sklearn_fsa._data.subsets import pack
from sklearn_fsa._engines.least_squares import screen
from sklearn_fsa._engines.least_squares.move_tables import REDUNDANT, UNKNOWN
from sklearn_fsa._engines.screen import Shortlist
from sklearn_fsa._objectives.base import Note

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
MODELS = [
    (LinearRegression(), "aic"),
    (LinearRegression(), "r2"),
    (Ridge(), "r2"),
    (make_pipeline(StandardScaler(), Ridge()), "neg_root_mean_squared_error"),
]


def factors(seed):
    """Rare, shared and nested levels, a total, a twin and a constant, in very different units."""
    rng = np.random.default_rng(seed)
    n_rows, most = [(80, 6), (300, 24)][seed % 2]
    levels = rng.geometric([[0.3], [0.5], [0.4]], (3, n_rows)) % 7
    fine, is_absent = rng.integers(0, most, n_rows), rng.random(n_rows) < 0.2
    a, b, c = rng.normal(size=(3, n_rows))
    X = pd.DataFrame(
        {"fine": fine, "coarse": fine // 3, "rare": rng.geometric(0.6, n_rows), "one": levels[0]}
        | {"kind": np.where(is_absent, 9, levels[1]), "grade": np.where(is_absent, 9, levels[2])}
    ).astype("category")
    X = X.assign(a=1e3 * a, b=b, c=c, total=1e3 * a + 50 * b, twin=c, flag=is_absent, constant=2.0)
    y = a + c / 4 + is_absent + np.sin(fine) / 2 + levels[1] / 5 + rng.normal(size=n_rows)
    return X, y


def chain(seed):
    """Healthy pivots, with eigenvalues down to 1e-8 or far beyond what inner products show."""
    Z = np.random.default_rng(seed).normal(size=(100, [5, 9][seed % 2]))
    return np.c_[Z[:, 0], Z[:, :-1] + 0.1 * Z[:, 1:], Z[::-1, :3]], Z[:, -1] + Z[::-1, 0] + Z[
        ::-1, -1
    ]


def epochs(seed):
    """Two times whose difference no inner product can show."""
    rng = np.random.default_rng(seed)
    start, length, others = rng.uniform(1.7e9, 1.8e9, 90), rng.random(90), rng.normal(size=(90, 4))
    return np.c_[start, start + length, others], 9 * length + others[:, 0] + rng.normal(size=90)


def wide(seed):
    """Sparse indicators, many of them alike."""
    rng = np.random.default_rng(seed)
    X = (rng.random((40, 60)) < 0.1)[:, rng.integers(0, 60, 140)] * 1.0
    return X, X[:, :4].sum(axis=1) + rng.normal(size=40) / 3


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("table", "sizes"), [(factors, (1, 9)), (factors, 7), (chain, 5), (epochs, 3), (wide, (1, 4))]
)
@pytest.mark.parametrize(("estimator", "scoring"), MODELS)
def test_every_move_is_within_its_range(estimator, scoring, table, sizes, seed, monkeypatch):
    original, n_bounded = screen.UpdateScreen._eligible, []

    def check(self, moves, listed, status):
        members = moves.members
        subsets = [
            tuple(
                sorted(
                    {*np.delete([*members[state], -1], drop if drop < last else -1), add}
                    - {-1, none}
                )
            )
            for last, none in [(moves.allowed.shape[1] - 1, self.design.n_units)]
            for state, drop, add in zip(*listed[:3], strict=True)
        ]
        scores = self.engine.evaluate(pack(subsets))
        loss, tie = scores["loss"], self.engine.tolerance(np.nan_to_num(scores["loss"], posinf=0))
        assert (listed.least <= loss + tie).all() and (loss <= listed.greatest + tie).all()
        is_known, is_redundant = status != UNKNOWN, scores["note"] == Note.REDUNDANT
        assert ((status == REDUNDANT) == is_redundant)[is_known].all()
        n_bounded.append(np.isfinite(listed.least).sum())
        return original(self, moves, listed, status)

    X, y = table(seed)
    selector = FeasibleSolutionSelector(
        estimator, scoring=scoring, n_features_to_select=sizes, n_starts=3, random_state=seed
    )
    monkeypatch.setattr(screen.UpdateScreen, "_eligible", check)
    monkeypatch.setattr(screen, "_MANY_MOVES", 100)
    screened = selector.fit(X, y).starts_
    assert sum(n_bounded) > 10
    monkeypatch.setattr(
        screen.UpdateScreen,
        "shortlist",
        lambda _, each: [Shortlist.of_all(n.allowed) for n in each],
    )
    plain = selector.fit(X, y).starts_
    pd.testing.assert_frame_equal(screened, plain)
