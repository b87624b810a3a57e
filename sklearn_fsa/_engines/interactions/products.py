"""Least-squares interactions, with all but one factor held still.

The model of a *base* of factors and one more numeric factor x has the base's terms, and each
times x. So its Gram matrix holds only sums of (a product of the base's columns) times 1, x or x
squared, and three matrix products over the rows give those for every x at once.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ..._criteria.families import GAUSSIAN
from ..._criteria.formulas import Criterion, Sample
from ..._criteria.pvalues import log_f_test, smallest_f
from ..._data.design import product_columns
from ..._data.subsets import Members, Subset, sizes_of
from ..._data.table import dense
from ..._data.units import hierarchy
from ..base import Neighbourhood, Problem, Shortlist, new_scores
from ..least_squares.moments import in_blocks
from ..least_squares.solve import factor
from .expanded import ExpandedEngine

_DOUBTFUL = 1e-7
_MOST_COLUMNS = 24
"""In a base's terms. Past this, the products of pairs cost more than building each model."""


class _Layout(NamedTuple):
    """Where the Gram matrix's entries come from, for bases of one shape."""

    monomials: list[tuple[int, ...]]
    """Products of the fixed columns, the base's and y. Each follows its prefix."""
    needed: list[np.ndarray]
    """The monomials whose sums with 1, x and x squared are needed."""
    entries: np.ndarray
    """Each entry's place among those sums, laid end to end."""
    top_width: int


@lru_cache(maxsize=256)
def _layout(n_fixed: int, shape: Subset, widths: tuple[int, ...]) -> _Layout:
    """`shape` is the base with its units renumbered from 0, and `widths` are theirs."""
    ends = (n_fixed + np.cumsum(widths, dtype=int)).tolist()
    factors = {unit: range(end - widths[unit], end) for unit, end in enumerate(ends)}
    blocks = [[()], *(product_columns(term, factors) for term in hierarchy([shape]))]
    base = [product for block in blocks for product in block]
    y = (n_fixed + sum(widths),)
    columns = [(0, ()), *((0, (f,)) for f in range(n_fixed)), *((0, b) for b in base[1:])]
    columns += [*((1, b) for b in base), (0, y)]
    pairs = [[(i + j, tuple(sorted(a + b))) for j, b in columns] for i, a in columns]
    sums = sorted({pair for row in pairs for pair in row})
    monomials = sorted({m[:length] for _, m in sums for length in range(len(m) + 1)})
    needed = [np.array([monomials.index(m) for p, m in sums if p == power]) for power in range(3)]
    entries = np.array([[sums.index(pair) for pair in row] for row in pairs])
    return _Layout(monomials, needed, entries, len(blocks[-1]))


class _Columns(NamedTuple):
    """The design's columns as rows, standardised, with zero for a missing value."""

    values: np.ndarray
    singles: np.ndarray
    """A row for each unit: its column if it has only one, else zeros."""
    squares: np.ndarray
    y: np.ndarray
    y_variance: float
    gappy_units: np.ndarray
    gappy_rows: np.ndarray
    gaps: np.ndarray
    """1 where one of those rows lacks one of those units."""


class ProductsEngine(ExpandedEngine):
    screens = True

    def __init__(self, problem: Problem, *, min_rows: int | None) -> None:
        super().__init__(problem, interactions=True, min_rows=min_rows)
        self.first_batch = max(64, 10_000_000 // len(problem.rows.y))
        self._screened: dict[Subset, np.ndarray] = {}

    @cached_property
    def _columns(self) -> _Columns:
        design, rows = self.design, self.problem.rows
        values = np.array(dense(design.matrix).T, order="C")
        is_missing = np.isnan(values)
        values -= values[np.arange(len(values)), is_missing.argmin(axis=1), None]
        values[is_missing] = 0
        values -= values.sum(axis=1, keepdims=True) / np.maximum(
            (~is_missing).sum(axis=1, keepdims=True), 1
        )
        values[is_missing] = 0
        spread = np.sqrt(np.einsum("ij,ij->i", values, values) / values.shape[1])
        values /= np.where(spread > 0, spread, np.inf)[:, None]
        singles = values[design.columns[design.starts]] * (design.widths == 1)[:, None]
        y = rows.y - (0 if rows.offset is None else rows.offset)
        gaps = np.array(list(self.gaps.values())).reshape(-1, len(y))
        gappy_rows = np.flatnonzero(gaps.any(axis=0))
        units = np.array(list(self.gaps), dtype=np.intp)
        return _Columns(
            values,
            singles,
            singles**2,
            (y - y.mean()) / y.std(),
            y.var(),
            units,
            gappy_rows,
            gaps[:, gappy_rows].astype(float),
        )

    def evaluate(self, members: Members, cutoff: float = np.inf) -> np.ndarray:
        scores = new_scores(len(members), np.nan)
        sizes = sizes_of(members)
        for size in range(1, members.shape[1] + 1):
            places = np.flatnonzero(sizes == size)
            bases, last = members[places, : size - 1], members[places, size - 1]
            opens_run = np.append(True, (bases[1:] != bases[:-1]).any(axis=1))[: len(places)]
            runs = np.cumsum(opens_run) - 1
            distinct = [tuple(base) for base in bases[opens_run].tolist()]
            bounds = np.append(np.flatnonzero(opens_run), len(places))
            if len(places) < 4 * len(distinct):
                for row, place in enumerate(places):  # Unrelated subsets: no sharing to be had.
                    scores["loss"][place] = self._losses(
                        [distinct[runs[row]]], slice(last[row], last[row] + 1)
                    )[0, 0]
                continue
            for block in in_blocks(len(distinct), 1, 16) if distinct else ():
                part = slice(bounds[block.start], bounds[min(block.stop, len(distinct))])
                units = slice(last[part].min(), last[part].max() + 1)
                table = self._losses(distinct[block], units, cutoff)
                scores["loss"][places[part]] = table[
                    runs[part] - block.start, last[part] - units.start
                ]
        if len(unsure := np.flatnonzero(np.isnan(scores["loss"]))):
            scores[unsure] = super().evaluate(members[unsure])
        return scores

    def screen(self, neighbourhoods: Sequence[Neighbourhood]) -> list[Shortlist]:
        if len(self._screened) * self.design.n_units > 1 << 22:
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
        known.update(zip(new, self._losses(new, slice(0, self.design.n_units)), strict=True))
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
        is_listed = allowed & ~(loss > min(best + 100 * self.tolerance(best), np.finfo(float).max))
        is_listed[-1, -1] = allowed[-1, -1]
        drops, adds = np.nonzero(is_listed)
        return Shortlist(drops, adds, loss[is_listed])

    def _losses(self, bases: list[Subset], units: slice, cutoff: float = np.inf) -> np.ndarray:
        """The loss of each base times each of the `units`, or NaN where this way cannot tell."""
        design, n_rows = self.design, len(self.problem.rows.y)
        losses = np.full((len(bases), units.stop - units.start), np.nan)
        shapes = [
            (tuple(map(sorted(set(b)).index, b)), tuple(design.widths[sorted(set(b))].tolist()))
            for b in bases
        ]
        for shape, alike in groupby(
            sorted(range(len(bases)), key=shapes.__getitem__), shapes.__getitem__
        ):
            if np.prod(np.add(shape[1], 1)) + len(design.fixed) > _MOST_COLUMNS:
                continue
            layout, places = _layout(len(design.fixed), *shape), list(alike)
            for block in in_blocks(len(places), len(layout.monomials) * n_rows, 1 << 19):
                sums = self._sums(layout, [bases[place] for place in places[block]], units)
                flat = sums.reshape(len(sums), -1)
                parts = in_blocks(flat.shape[1], layout.entries.size, 1 << 17)
                judged = [
                    self._judge(
                        flat[:, part][layout.entries], layout.top_width, len(shape[0]) + 1, cutoff
                    )
                    for part in parts
                ]
                losses[places[block]] = np.concatenate(judged).reshape(sums.shape[1:])
        losses[:, design.widths[units] > 1] = np.nan
        for row, base in zip(losses, bases, strict=True):
            row[[unit - units.start for unit in base if units.start <= unit < units.stop]] = np.nan
        return losses

    def _sums(self, layout: _Layout, bases: list[Subset], units: slice) -> np.ndarray:
        """The layout's sums over each model's complete rows: (sums, bases, units)."""
        columns, design, weights = self._columns, self.design, self.problem.rows.weights
        places = np.array(
            [[*design.fixed, *design.unit_columns(tuple(sorted(set(b))))] for b in bases],
            dtype=np.intp,
        )
        factors = [*columns.values[places.T], columns.y]
        monomials = np.empty((len(layout.monomials), len(bases), len(weights)))
        monomials[0] = weights
        for row, base in zip(monomials[0], bases, strict=True):
            for unit in self.gaps.keys() & base:
                row[self.gaps[unit]] = 0
        made = dict(zip(layout.monomials, monomials, strict=True))
        for monomial in layout.monomials[1:]:
            np.multiply(made[monomial[:-1]], factors[monomial[-1]], out=made[monomial])
        sums = np.empty((sum(map(len, layout.needed)), len(bases), units.stop - units.start))
        plain, linear, square = np.split(sums, np.cumsum([len(n) for n in layout.needed[:2]]))
        plain[:] = (monomials @ np.ones(len(weights)))[layout.needed[0], :, None]
        gappy = np.flatnonzero(
            (columns.gappy_units >= units.start) & (columns.gappy_units < units.stop)
        )
        if len(gappy):
            lost = monomials[:, :, columns.gappy_rows][layout.needed[0]] @ columns.gaps[gappy].T
            plain[:, :, columns.gappy_units[gappy] - units.start] -= lost
        for out, needed, powers in (
            (linear, layout.needed[1], columns.singles),
            (square, layout.needed[2], columns.squares),
        ):
            np.matmul(
                monomials[needed].reshape(-1, len(weights)),
                powers[units].T,
                out=out.reshape(-1, out.shape[2]),
            )
        return sums

    def _judge(self, gram: np.ndarray, top_width: int, size: int, cutoff: float) -> np.ndarray:
        """The losses from Gram matrices of 1, the terms with the top one last, and y."""
        criterion, rank = self.problem.scoring, len(gram) - 1
        assert isinstance(criterion, Criterion)
        lengths = gram.diagonal().T.copy()
        n = lengths[0]
        with np.errstate(all="ignore"):
            total = lengths[-1] - gram[-1, 0] ** 2 / n
            pivots = factor(gram)
            rss, shares = pivots[-1], pivots / np.maximum(lengths, 1e-3 * n)
            is_sure = (shares[:-1].min(axis=0) * np.maximum(shares[-1], 0) > _DOUBTFUL) & (n > rank)
        loss = np.where(is_sure | (n < (self.min_rows or 0) - 1e-6), np.inf, np.nan)
        is_sure &= n >= (self.min_rows or 0) - 1e-6
        if criterion.misfit == "log_pvalue":
            explained = (gram[-1, rank - top_width : rank] ** 2).sum(axis=0)
            if top_width == 1:  # P-values are dear, and most are nowhere near the cutoff.
                is_sure &= explained * (n - rank) >= 0.999 * smallest_f(cutoff) * rss
            rss = rss[is_sure]
            loss[is_sure] = log_f_test(rss + explained[is_sure], rss, top_width, n[is_sure] - rank)
            return loss
        variance, n = self._columns.y_variance, n[is_sure]
        scale = self.scale if criterion.name == "cp" else 1.0
        sample = Sample(n, self.design.n_units, total=total[is_sure] * variance, scale=scale)
        misfit = rss[is_sure] * variance
        if criterion.misfit == "deviance":
            misfit = GAUSSIAN.deviance(misfit, n, 0.0)
        loss[is_sure] = criterion.loss(
            sample, misfit, min(size, self.design.n_units), rank, rank + 1
        )
        return loss
