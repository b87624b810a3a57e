"""Score candidates by building their terms' columns, on their own rows, for another engine."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from ..._data.rows import Rows
from ..._data.subsets import Members, Subset, pack, sizes_of, unpack
from ..._data.table import Schema, Table
from ..._numerics import dense
from ..._objectives.base import Objective, new_scores
from ..._objectives.criteria import Criterion
from ..._objectives.cross_validation import CrossValidation
from ..._problem.problem import ObjectiveT, Problem
from ..._terms.coding import Coding
from ..._terms.design import Design
from ..._terms.encoder import Encoder
from ..._terms.term import hierarchy
from ..._terms.term_set import TermSet
from ..._terms.variables import Variables
from ..base import BoundedEngine, Engine

Builder: TypeAlias = Callable[[Problem], Engine]

_MOST_TERMS, _MOST_CELLS = 120, 1 << 23
"""Limits on the terms that are built together, and on their rows times their number."""


class ExpandedEngine(Engine[ObjectiveT]):
    """For a subset that stands for a product with its lower terms, or that has its own rows.

    Each batch becomes a plain problem, whose units are the terms of the batch's models.
    """

    @classmethod
    def supports(cls, problem: Problem[ObjectiveT]) -> bool:
        return _multiplies(problem) or problem.min_rows is not None

    def __init__(self, problem: Problem[ObjectiveT], build: Builder) -> None:
        super().__init__(problem)
        self.design, self._build = problem.design, build
        self._of_one_model: Objective = problem.objective
        if isinstance(problem.objective, Criterion):
            self._of_one_model = problem.objective.of_one_model()
        inner = build(self._plain([], slice(None), self._of_one_model))
        self.name, self.prefers, self.is_cheap = inner.name, inner.prefers, inner.is_cheap
        self.n_starts, self.first_batch = inner.n_starts, 1

    @cached_property
    def scale(self) -> float:
        """All candidates share the dispersion of the model with every main effect."""
        main_effects = list(zip(range(self.design.n_units)))
        engine = self._build(self._plain(main_effects, slice(None), self.objective))
        assert isinstance(engine, BoundedEngine)
        return engine.sample.scale

    @cached_property
    def gaps(self) -> dict[int, np.ndarray]:
        """The rows that each unit lacks, for the units that lack some."""
        if self.problem.min_rows is None:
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
        n_terms = np.ones(len(members), np.intp)
        if _multiplies(self.problem):  # About half of a model's columns are shared with others.
            n_terms = np.append(self.design.widths + 1, 1)[members].prod(axis=1) // 2
        most = min(_MOST_TERMS, _MOST_CELLS // len(self.problem.rows.y))
        for places in sharing_rows.values():
            batches = (np.cumsum(n_terms[places]) - 1) // max(most, 1)
            for batch in np.split(places, np.flatnonzero(np.diff(batches)) + 1):
                scores[batch] = self._evaluate_together([subsets[i] for i in batch])
        if isinstance(self.objective, Criterion):
            scores["loss"] += self.objective.multiplicity(self.design.n_units, sizes_of(members))
        return scores

    def failure(self, subset: Subset) -> Exception | None:
        engine, (model,) = self._inner([subset])
        return None if engine is None else engine.failure(model)

    def _evaluate_together(self, subsets: list[Subset]) -> np.ndarray:
        engine, models = self._inner(subsets)
        if engine is None:
            return new_scores(len(subsets))
        if not self.objective.tests_top_term:
            return engine.evaluate(pack(models))
        lower = [model[:-1] for model in models]  # The top term comes last.
        full, reduced = np.split(engine.evaluate(pack(models + lower)), 2)
        return self.objective.compare(full, reduced, engine.problem.rows.total_weight)

    def _inner(self, subsets: list[Subset]) -> tuple[Engine | None, list[Subset]]:
        """An engine whose units are the terms of subsets with the same rows, and their models."""
        problem, objective = self.problem, self._of_one_model
        models = [hierarchy([s]) if _multiplies(problem) else list(zip(s)) for s in subsets]
        terms = hierarchy(term for model in models for term in model)
        numbers = {term: number for number, term in enumerate(terms)}
        numbered = [tuple(numbers[term] for term in model) for model in models]
        if isinstance(objective, Criterion) and objective.needs_scale:
            objective = replace(objective, scale=self.scale)
        kept: np.ndarray | slice = slice(None)
        if gaps := [self.gaps[unit] for unit in self.gaps.keys() & subsets[0]]:
            kept = np.flatnonzero(~np.any(gaps, axis=0))
            if len(np.unique(problem.rows.y[kept])) < 2:
                return None, numbered
            if isinstance(objective, CrossValidation):
                if (restricted := objective.on_rows(kept, len(problem.rows.y))) is None:
                    return None, numbered
                objective = restricted
        if self._rows(kept).total_weight < (problem.min_rows or 0):
            return None, numbered
        return self._build(self._plain(terms, kept, objective)), numbered

    def _plain(
        self, products: Sequence[Subset], rows: np.ndarray | slice, objective: Objective
    ) -> Problem:
        """The problem on these rows whose units are these products of this problem's units."""
        design, problem = self.design, self.problem
        units = [term[0] for term in products if len(term) == 1]
        columns = design.model_columns(tuple(units))
        owners = design.owners[columns]
        members = {unit: tuple(np.flatnonzero(owners == unit).tolist()) for unit in (-1, *units)}
        fixed = [(members[-1],)] if len(design.fixed) else []
        terms = [*fixed, *(tuple(map(members.__getitem__, term)) for term in products)]
        names = [self._names[column] for column in columns]
        is_fixed = np.arange(len(terms)) < len(fixed)
        coding = Coding(Schema(names, {}), keeps_names=design.column_names is not None)
        term_set = TermSet(Variables(names, [], []), terms, [], ~is_fixed, is_fixed, coding)
        table = np.asfortranarray(dense(design.matrix[:, columns])[rows])
        plain = replace(problem, terms=term_set, table=table, rows=self._rows(rows), min_rows=None)
        code = partial(_coded_columns, problem.terms.placement.encoder, columns)
        plain = replace(plain, references=problem.references.recoded(code))
        tests = self._test_designs(rows, objective).items()
        tables = {fold: dense(each.matrix[:, columns]) for fold, each in tests}
        return replace(Problem.of(plain, objective), test_tables=tables)

    @cached_property
    def _names(self) -> list[str]:
        return self.problem.terms.placement.encoder.names()

    def _rows(self, kept: np.ndarray | slice) -> Rows:
        rows = self.problem.rows[kept]
        return rows.with_relative_weights() if rows.is_relative else rows

    def _test_designs(self, rows: np.ndarray | slice, objective: Objective) -> dict[int, Design]:
        """Fewer rows have other folds, which may lack other levels."""
        problem = self.problem
        if isinstance(rows, slice):
            return problem.test_designs
        is_kept = np.bincount(rows, minlength=len(problem.rows.y)) > 0
        return Problem.of(problem.keep(is_kept), objective).test_designs


def _coded_columns(encoder: Encoder, columns: np.ndarray, table: Table) -> np.ndarray:
    return dense(encoder.matrix(table)[:, columns])


def _multiplies(problem: Problem) -> bool:
    return problem.terms.multiplies and problem.objective.needs_model
