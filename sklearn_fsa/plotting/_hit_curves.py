"""Hit curves of an ensemble and its phalanxes."""

from collections.abc import Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.utils import check_consistent_length, column_or_1d

from ..metrics import hit_curve
from ._base import MUTED, Display, fitted_attribute

Curve: TypeAlias = tuple[np.ndarray, np.ndarray]

_MOST_NAMED = 10


class HitCurveDisplay(Display):
    """Rare rows found against rows examined, for an ensemble and for each of its phalanxes.

    Parameters
    ----------
    ensemble : tuple of ndarray
        The ensemble's curve, as `metrics.hit_curve` gives it.
    phalanxes : list of tuple of ndarray, default=()
        Each phalanx's.
    cutoff : float, default=None
        The most rows to show. None is ten times the number of rare rows.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn_fsa import PhalanxEnsembleClassifier
    >>> from sklearn_fsa.plotting import HitCurveDisplay
    >>> X, y = make_classification(400, 4, weights=[0.9], flip_y=0, random_state=0)
    >>> model = PhalanxEnsembleClassifier(GaussianNB(), random_state=0).fit(X, y)
    >>> n_selected, n_hits = HitCurveDisplay.from_estimator(model, None, y).ensemble
    >>> int(n_selected[-1]), int(n_hits[-1])
    (400, 39)
    """

    def __init__(
        self, ensemble: Curve, phalanxes: Sequence[Curve] = (), *, cutoff: float | None = None
    ) -> None:
        self.ensemble = ensemble
        self.phalanxes = phalanxes
        self.cutoff = cutoff

    @classmethod
    def from_estimator(
        cls,
        classifier: Any,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        pos_label: Any = None,
        cutoff: float | None = None,
        ax: Any = None,
    ) -> Self:
        """Plot how a classifier ranks these rows.

        Parameters
        ----------
        classifier : classifier
            Fitted, with two classes and `predict_proba`. Any but a phalanx ensemble has one curve.
        X : frame, array-like or None
            New rows. None takes a phalanx ensemble's held-out predictions of its training rows.
        y : array-like of shape (n_samples,)
            The labels of those rows.
        sample_weight : array-like of shape (n_samples,), default=None
            How often each row was observed.
        pos_label : label, default=None
            The rare class. None is a phalanx ensemble's own, and otherwise the rarer label in y.
        cutoff : float, default=None
            The most rows to show. None is ten times the number of rare rows.
        ax : matplotlib axes, default=None
            Where to draw.

        Returns
        -------
        HitCurveDisplay
        """
        classes = fitted_attribute(classifier, "classes_", cls, "a classifier").tolist()
        y = column_or_1d(y)
        if pos_label is None:
            rarer = min(classes[::-1], key=lambda each: np.mean(y == each))
            pos_label = getattr(classifier, "pos_label_", rarer)
        if len(classes) != 2 or pos_label not in classes:
            raise ValueError(f"A hit curve needs {pos_label!r} and one other class, not {classes}.")
        if X is not None and not hasattr(classifier, "phalanxes_"):
            scores, each = (
                classifier.predict_proba(X)[:, classes.index(pos_label)],
                np.empty((0, 0)),
            )
        else:
            fitted_attribute(classifier, "phalanxes_", cls, "X, or a PhalanxEnsembleClassifier")
            each = classifier.oob_predictions_ if X is None else classifier.predict_phalanxes(X)
            each = each if pos_label == classifier.pos_label_ else 1 - each
            scores = each.mean(axis=1)
        check_consistent_length(y, scores, sample_weight)
        known = ~np.isnan(scores)
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        curves = [
            hit_curve(y[known], ranking[known], pos_label=pos_label, sample_weight=weights)
            for ranking in (scores, *each.T)
        ]
        return cls(curves[0], curves[1:], cutoff=cutoff).plot(ax)

    def _draw(self, ax: Any) -> None:
        ax, (n_rows, n_hits) = self._axes(ax, 7.0, 4.0), (axis[-1] for axis in self.ensemble)
        name = "ensemble" if self.phalanxes else "classifier"
        ax.plot(*_from_origin(self.ensemble), color="black", lw=2.2, zorder=3, label=name)
        for place, curve in enumerate(self.phalanxes):
            style = {"color": f"C{place}", "label": f"phalanx {place + 1}"}
            if len(self.phalanxes) > _MOST_NAMED:
                style = {"color": MUTED, "label": "" if place else "phalanxes"}
            ax.plot(*_from_origin(curve), lw=1, **style)
        ax.plot([0, n_rows], [0, n_hits], "--", color=MUTED, label="random")
        shown = min(10 * n_hits if self.cutoff is None else self.cutoff, n_rows)
        top = max(np.interp(shown, *line.get_data()) for line in ax.lines)
        ax.set(xlim=(0, shown), ylim=(0, 1.05 * top))
        ax.set(xlabel="rows examined", ylabel=f"rare rows found, of {n_hits:g}")
        ax.locator_params(axis="y", integer=True)
        ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def _from_origin(curve: Curve) -> list[np.ndarray]:
    return [np.append(0, axis) for axis in curve]
