"""Least-squares interactions, with all but one factor held still: the *base*."""

from collections.abc import Sequence
from functools import cached_property
from itertools import groupby

import numpy as np

from ..._data.subsets import Members, Subset, sizes_of
from ..._models.families import GAUSSIAN
from ..._numerics import in_blocks
from ..._numerics.factorisations import factor_with_inflations
from ..._numerics.rounding import ACCURACY, gram_error, is_accurate
from ..._objectives.base import new_scores
from ..._objectives.criteria import Complexity, Criterion, Sample
from ..._objectives.misfits import Misfit
from ..._objectives.pvalues import log_f_test, smallest_f
from ..._problem.problem import Problem
from ..screen import Neighbourhood, Screen, Shortlist
from .expanded import ExpandedEngine
from .sums import ProductSums, layout_of

_LEAST_LENGTH = 1e-3
"""A product's sum of squares per row is about 1. Rows that are missing are subtracted from such
sums, so one that is far smaller has kept the rounding error of this much."""
_ROW_ERROR = 1e-6
"""A count of rows is such a difference too."""
_F_MARGIN = 0.999
"""Keeps the rounding in an F statistic from ruling out a model that ties with the cutoff."""
_MOST_COLUMNS = 24
"""In a base's terms. Past this, the products of pairs cost more than building each model."""
_MOST_DENSE = 1 << 25
"""The entries of a sparse table that may be made dense."""


class ProductsEngine(ExpandedEngine[Criterion]):
    """Scores a base times every other unit from three matrix products."""

    @classmethod
    def supports(cls, problem: Problem[Criterion]) -> bool:
        model, misfit = problem.model.solvable(problem.rows), problem.objective.misfit
        if not problem.terms.multiplies or model is None or model.family != GAUSSIAN:
            return False
        if problem.rows.is_relative and problem.min_rows is not None:
            return False  # It counts a model's own rows by their weights.
        matrix = problem.design.matrix
        fits_densely = matrix.shape[0] * matrix.shape[1] <= max(matrix.size, _MOST_DENSE)
        reads_rss = misfit.is_monotone or misfit is Misfit.LOG_PVALUE
        return model.intercept and reads_rss and fits_densely

    @cached_property
    def _sums(self) -> ProductSums:
        return ProductSums(self.problem, self.gaps)

    def evaluate(self, members: Members, cutoff: float = np.inf) -> np.ndarray:
        scores = new_scores(len(members), np.nan)
        loss, sizes = scores["loss"], sizes_of(members)
        for size in range(1, members.shape[1] + 1):
            places = np.flatnonzero(sizes == size)
            bases, last = members[places, : size - 1], members[places, size - 1]
            opens_run = np.append(True, (bases[1:] != bases[:-1]).any(axis=1))[: len(places)]
            runs = np.cumsum(opens_run) - 1
            distinct = [tuple(base) for base in bases[opens_run].tolist()]
            bounds = np.append(np.flatnonzero(opens_run), len(places))
            if len(places) < 4 * len(distinct):
                # Unrelated subsets: no sharing to be had.
                for place, run, unit in zip(places, runs, last, strict=True):
                    loss[place] = self.losses([distinct[run]], slice(unit, unit + 1))[0, 0]
                continue
            for block in in_blocks(len(distinct), 1, 16) if distinct else ():
                part = slice(bounds[block.start], bounds[min(block.stop, len(distinct))])
                units = slice(last[part].min(), last[part].max() + 1)
                table = self.losses(distinct[block], units, cutoff)
                loss[places[part]] = table[runs[part] - block.start, last[part] - units.start]
        if len(unsure := np.flatnonzero(np.isnan(loss))):
            scores[unsure] = super().evaluate(members[unsure])
        return scores

    def losses(self, bases: list[Subset], units: slice, cutoff: float = np.inf) -> np.ndarray:
        """The loss of each base times each of the `units`, or NaN where this way cannot tell."""
        design, n_rows = self.design, len(self.problem.rows.y)
        losses = np.full((len(bases), units.stop - units.start), np.nan)
        shapes = [
            (tuple(map(sorted(set(b)).index, b)), tuple(design.widths[sorted(set(b))].tolist()))
            for b in bases
        ]
        by_shape = sorted(range(len(bases)), key=shapes.__getitem__)
        for shape, alike in groupby(by_shape, shapes.__getitem__):
            if np.prod(np.add(shape[1], 1)) + len(design.fixed) > _MOST_COLUMNS:
                continue
            layout, places = layout_of(len(design.fixed), *shape), list(alike)
            for block in in_blocks(len(places), len(layout.monomials) * n_rows, 1 << 19):
                sums = self._sums(layout, [bases[place] for place in places[block]], units)
                flat = sums.reshape(len(sums), -1)
                parts = in_blocks(flat.shape[1], layout.entries.size, 1 << 17)
                grams, size = (flat[:, part][layout.entries] for part in parts), len(shape[0]) + 1
                found = [
                    self._losses_of_grams(gram, layout.top_width, size, cutoff) for gram in grams
                ]
                losses[places[block]] = np.concatenate(found).reshape(sums.shape[1:])
        losses[:, design.widths[units] > 1] = np.nan
        for row, base in zip(losses, bases, strict=True):
            row[[unit - units.start for unit in base if units.start <= unit < units.stop]] = np.nan
        return losses

    def _losses_of_grams(
        self, gram: np.ndarray, top_width: int, size: int, cutoff: float
    ) -> np.ndarray:
        """The losses from Gram matrices of 1, the terms with the top one last, and y."""
        criterion, rank = self.objective, len(gram) - 1
        lengths = gram.diagonal().T.copy()
        n = lengths[0]
        with np.errstate(all="ignore"):
            total = lengths[-1] - gram[-1, 0] ** 2 / n
            error = gram_error(len(self.problem.rows.y))
            pivots, added = factor_with_inflations(gram, ACCURACY / error)
            error *= np.maximum(_LEAST_LENGTH * n / lengths.min(axis=0), 1)
            is_sure = is_accurate(error, added[:-1].sum(axis=0), added[-1]) & (n > rank)
        rss, is_short = pivots[-1], n < (self.problem.min_rows or 0) - _ROW_ERROR
        loss = np.where(is_sure | is_short, np.inf, np.nan)
        is_sure &= ~is_short
        if criterion.misfit is Misfit.LOG_PVALUE:
            explained = (gram[-1, rank - top_width : rank] ** 2).sum(axis=0)
            if top_width == 1:  # P-values are dear, and most are nowhere near the cutoff.
                is_sure &= explained * (n - rank) >= _F_MARGIN * smallest_f(cutoff) * rss
            rss = rss[is_sure]
            loss[is_sure] = log_f_test(rss + explained[is_sure], rss, top_width, n[is_sure] - rank)
            return loss
        variance, n = self._sums.y_variance, n[is_sure]
        scale = self.scale if criterion.needs_scale else 1.0
        sample = Sample(n, self.design.n_units, total=total[is_sure] * variance, scale=scale)
        misfit = rss[is_sure] * variance
        if criterion.misfit is Misfit.DEVIANCE:
            misfit = GAUSSIAN.deviance(misfit, n, 0.0)
        loss[is_sure] = criterion.loss(sample, misfit, Complexity(size, rank, rank + 1))
        return loss


class ProductsScreen(Screen[ProductsEngine]):
    """A swap keeps a base, so a neighbourhood is a few rows of losses, which starts share."""

    def __init__(self, engine: ProductsEngine) -> None:
        super().__init__(engine)
        self._screened: dict[Subset, np.ndarray] = {}

    def shortlist(self, neighbourhoods: Sequence[Neighbourhood]) -> list[Shortlist]:
        if len(self._screened) * self.engine.design.n_units > 1 << 22:
            self._screened = {}
        known = self._screened
        bases = [[s[:i] + s[i + 1 :] for i in range(len(s) + 1)] for s, _ in neighbourhoods]
        wanted = {
            base
            for each, (_, allowed) in zip(bases, neighbourhoods, strict=True)
            for base, row in zip(each, allowed, strict=True)
            if row[:-1].any()
        }
        new = sorted(wanted.difference(known))
        known.update(
            zip(new, self.engine.losses(new, slice(0, self.engine.design.n_units)), strict=True)
        )
        return [
            self._shortlist(n, [known.get(b) for b in each])
            for n, each in zip(neighbourhoods, bases, strict=True)
        ]

    def _shortlist(self, neighbourhood: Neighbourhood, rows: list[np.ndarray | None]) -> Shortlist:
        subset, allowed = neighbourhood
        loss = np.full(allowed.shape, np.nan)
        for drop, row in enumerate(rows):
            if row is not None:
                loss[drop, :-1] = row
                if drop < len(subset):
                    loss[-1, -1] = np.fmin(loss[-1, -1], row[subset[drop]])
        best = np.fmin.reduce(loss[allowed], initial=np.inf)
        is_listed = allowed & ~(
            loss > min(best + 100 * self.engine.tolerance(best), np.finfo(float).max)
        )
        is_listed[-1, -1] = allowed[-1, -1]
        drops, adds = np.nonzero(is_listed)
        return Shortlist(drops, adds, loss[is_listed])
