"""Score candidates by building their terms' columns, on their own rows, for another engine."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..._data.design import Design, multiply, product_columns
from ..._data.subsets import Members, Subset, pack, sizes_of, unpack
from ..._data.units import Term, hierarchy
from ..._models.families import GAUSSIAN
from ..._models.linear import ignores_shifts, recognise
from ..._numerics import dense, in_blocks
from ..._objectives.criteria import Criterion, log_choose
from ..._objectives.cross_validation import HeldOut, Scoring, restrict_folds
from ..._objectives.pvalues import log_f_test, log_likelihood_ratio_test
from ..base import Engine, Note, Problem, new_scores
from ..choice import build_engine

_MOST_TERMS = 120


class ExpandedEngine(Engine):
    """With `interactions`, a subset stands for its product and all the lower terms.

    With `min_rows`, each model has its own complete rows, and needs that many.
    """

    def __init__(self, problem: Problem, *, interactions: bool, min_rows: int | None) -> None:
        super().__init__(problem)
        self.design, self.interactions, self.min_rows = problem.design, interactions, min_rows
        model = recognise(problem.estimator)
        self.is_gaussian = model is not None and model.family == GAUSSIAN
        self._centres = interactions and ignores_shifts(problem.estimator)
        no_units = replace(
            self.design,
            matrix=self.design.matrix[:, :0],
            columns=np.arange(0),
            widths=np.arange(0),
            fixed=np.arange(0),
        )
        inner = build_engine(replace(problem, design=no_units, scoring=self._inner_scoring(False)))
        self.name, self.prefers, self.is_cheap = inner.name, inner.prefers, inner.is_cheap
        self.first_batch = min(inner.first_batch, 64)

    def _inner_scoring(self, with_scale: bool = True) -> Scoring:
        scoring = self.problem.scoring
        match scoring.name:
            case "interaction_pvalue":
                return Criterion("rss" if self.is_gaussian else "deviance")
            case "ebic":
                return Criterion("bic")
            case "cp" | "qicu" if with_scale:
                return Criterion(scoring.name, scale=self.scale)
        return scoring

    @cached_property
    def scale(self) -> float:
        """All candidates share the dispersion of the model with every main effect."""
        engine: Any = build_engine(self.problem)
        return engine.sample.scale

    @property
    def tests_top_term(self) -> bool:
        scoring = self.problem.scoring
        return scoring.is_gain if isinstance(scoring, HeldOut) else scoring.misfit == "log_pvalue"

    @cached_property
    def gaps(self) -> dict[int, np.ndarray]:
        """The rows that each unit lacks, for the units that lack some."""
        if self.min_rows is None:
            return {}
        matrix, gaps = self.design.matrix, {}
        owners = self.design.owners[:-1][np.isnan(np.ones(matrix.shape[0]) @ matrix)]
        for unit in np.unique(owners).tolist():
            gaps[unit] = np.isnan(dense(matrix[:, self.design.unit_columns((unit,))])).any(axis=1)
        return gaps

    def evaluate(self, members: Members, cutoff: float = np.inf) -> np.ndarray:
        subsets, scores = unpack(members), new_scores(len(members))
        sharing_rows = defaultdict(list)
        for place, subset in enumerate(subsets):
            sharing_rows[frozenset(self.gaps.keys() & subset)].append(place)
        n_terms = 2 ** members.shape[1] // 2 if self.interactions else 1
        most = min(_MOST_TERMS, (1 << 23) // len(self.problem.rows.y))
        for places in sharing_rows.values():
            for block in in_blocks(len(places), n_terms, most):
                scores[places[block]] = self._evaluate_together([subsets[i] for i in places[block]])
        if self.problem.scoring.name == "ebic":
            n_units = self.design.n_units
            scores["loss"] += 2 * log_choose(n_units, np.minimum(sizes_of(members), n_units))
        return scores

    def failure(self, subset: Subset) -> Exception | None:
        engine, (model,) = self._inner([subset])
        return None if engine is None else engine.failure(model)

    def _evaluate_together(self, subsets: list[Subset]) -> np.ndarray:
        engine, models = self._inner(subsets)
        if engine is None:
            return new_scores(len(subsets))
        if not self.tests_top_term:
            return engine.evaluate(pack(models))
        # The top term comes last.
        lower = [model[:-1] for model in models]
        full, reduced = np.split(engine.evaluate(pack(models + lower)), 2)
        if isinstance(self.problem.scoring, HeldOut):
            full["loss"] -= reduced["loss"]
            return full
        term_df = np.round(full["df"] - reduced["df"], 6)
        is_tested = np.isfinite(full["loss"] + reduced["loss"]) & (term_df > 0)
        loss = np.where(np.isnan(full["loss"] + reduced["loss"]), np.nan, np.inf)
        before, after = reduced["misfit"][is_tested], full["misfit"][is_tested]
        term_df = term_df[is_tested]
        if self.is_gaussian:
            residual_df = engine.problem.rows.total_weight - (full["df"][is_tested] - 1)
            loss[is_tested] = log_f_test(before, after, term_df, residual_df)
        else:
            loss[is_tested] = log_likelihood_ratio_test(before - after, term_df)
        # Lower terms may overlap: only the top one has to add something.
        notes = np.where(full["note"] == Note.REDUNDANT, Note.NONE, full["note"])
        return new_scores(len(subsets), loss, df=full["df"], note=notes)

    def _inner(self, subsets: list[Subset]) -> tuple[Engine | None, list[Subset]]:
        """An engine whose units are the terms of subsets with the same rows, and their models."""
        models = [hierarchy([s]) if self.interactions else list(zip(s)) for s in subsets]
        terms = sorted({term for model in models for term in model}, key=lambda t: (len(t), t))
        numbers = {term: number for number, term in enumerate(terms)}
        numbered = [tuple(numbers[term] for term in model) for model in models]
        problem, scoring = self.problem, self._inner_scoring()
        kept: Any = slice(None)
        if gaps := [self.gaps[unit] for unit in self.gaps.keys() & subsets[0]]:
            kept = np.flatnonzero(~np.any(gaps, axis=0))
            if isinstance(scoring, HeldOut):
                folds = restrict_folds(scoring.folds, kept, len(problem.rows.y))
                scoring = replace(scoring, folds=folds)
        rows = problem.rows[kept]
        is_constant = bool(gaps) and len(np.unique(rows.y)) < 2
        is_too_few = is_constant or rows.total_weight < (self.min_rows or 0)
        if is_too_few or (isinstance(scoring, HeldOut) and not scoring.folds):
            return None, numbered
        expanded = Problem(problem.estimator, self._expand(terms, kept), rows, scoring)
        return build_engine(expanded), numbered

    def _expand(self, terms: list[Term], rows: Any) -> Design:
        design = self.design
        units = [term[0] for term in terms if len(term) == 1]
        columns = np.concatenate([design.fixed, design.unit_columns(np.array(units))])
        values = np.array(dense(design.matrix[:, columns])[rows], order="F")
        n_fixed = len(design.fixed)
        factors = {unit: np.flatnonzero(design.owners[columns] == unit).tolist() for unit in units}
        if self._centres:
            numeric = [places[0] for places in factors.values() if len(places) == 1]
            # Subtracting a value of its own first makes a constant column exactly zero.
            values[:, numeric] -= values[0, numeric]
            values[:, numeric] -= values[:, numeric].mean(axis=0)
        blocks = [product_columns(term, factors) for term in terms]
        products = [*zip(range(n_fixed)), *(product for block in blocks for product in block)]
        names = design.column_names and [
            ":".join(design.column_names[columns[c]] for c in p) for p in products
        ]
        widths = np.array([len(block) for block in blocks], dtype=np.intp)
        fixed, candidates = np.split(np.arange(len(products)), [n_fixed])
        return Design(multiply(values, products), candidates, widths, fixed, names)
