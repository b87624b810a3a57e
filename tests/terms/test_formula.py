"""Formulas: how they are read, and the columns that they give."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_fsa import GAMLSSRegressor
from sklearn_fsa._data.table import Schema
from sklearn_fsa._terms.coding import Coding
from sklearn_fsa._terms.formula import FormulaReader
from sklearn_fsa._terms.scope import Scope
from sklearn_fsa._terms.variables import Variables

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def X():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(1, 2, (60, 3)), columns=["a", "b", "c"])
    return frame.assign(g=rng.choice(["u", "v", "w"], 60), n=rng.integers(1, 4, 60))


def read(formula, columns="abcgn"):
    return FormulaReader(Variables.read(list(columns))).read(formula, ["mu", "sigma"], "formula")


def learn(formula, X):
    """The encoder of a formula's terms, and their columns."""
    parts = read(formula, X.columns)
    terms = Scope.of(Variables.read(list(X.columns)), ["mu", "sigma"], parts, fixed=parts)
    encoder = terms.coded(Coding(Schema.infer(X)), X, np.ones(len(X))).encoder(())
    return encoder, encoder.matrix(X)


@pytest.mark.parametrize(
    ("formula", "mu", "sigma"),
    [
        ("a + b", "a b", ""),
        ("~ b * a | .", "b a b:a", "b a b:a"),
        ("b + a + a:b | a:b", "b a b:a", "b:a"),
        ("(a + b + c)^2 - a:c", "a b c a:b b:c", ""),
        (". - g - n | . - a + g", "a b c", "b c g"),
        ("1 | a", "", "a"),
        ("I(a^2) + log(b):c + I((a > 1) | (b > 1))", "I(a^2) log(b):c I((a>1)|(b>1))", ""),
        ("s(a, k = 7) + te(a, b, k=c(3, 4))", "s(a,k=7) te(a,b,k=c(3,4))", ""),
        ("a +\n b + a", "a b", ""),
    ],
)
def test_terms_are_read_as_r_reads_them(formula, mu, sigma):
    parts, variables = read(formula), Variables.read(list("abcgn"))
    names = [{variables.name(term).replace(" ", "") for term in part} for part in parts]
    assert names == [set(mu.split()), set(sigma.split())]
    assert read(variables.formula(parts)) == parts


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ a", "'y' is not in X|right-hand side"),
        ("a ~ b", "only the right-hand side"),
        ("aa", "'aa' is not in X. Write a if"),
        ("a | b | c", "3 parts"),
        ("a - 1", "has an intercept"),
        ("a +* b", "Cannot use formula"),
        ("a + (b", "Cannot use formula"),
        ("s(a):b", "multiplies a smooth"),
        ("s(a, b)", r"Write te\(a, b\)"),
        ("s(a, df=4)", "takes only 'k'"),
        ("s(a, k=2)", "from 3 up"),
        ("offset(a)", "as offset="),
        ("s(g)", "needs a numeric variable"),
        ("log(a - 1.5)", "NaN or infinite in"),
        ("pb(a)", r"Cannot compute the term pb\(a\)"),
        ("np.mean(a)", "a value for each row"),
        (["a"], "must be a string"),
    ],
)
def test_bad_formula_is_explained(X, formula, message):
    with pytest.raises(ValueError, match=message):
        learn(formula, X)


def test_columns_are_those_written_by_hand(X):
    encoder, matrix = learn("a + g + a:g + I(b^2) + sqrt(c) + factor(n) + I(g == 'v'):b", X)
    a, v, w = X["a"], X["g"] == "v", X["g"] == "w"
    columns = [a, v, w, a * v, a * w, X["b"] ** 2, X["c"] ** 0.5, X["n"] == 2, X["n"] == 3]
    assert_allclose(matrix, np.column_stack([*columns, v * X["b"]]).astype(float))
    assert encoder.names()[:5] == ["a", "g[v]", "g[w]", "a:g[v]", "a:g[w]"]


def test_a_factor_without_its_margin_keeps_every_level(X):
    encoder, matrix = learn("a:g", X)
    assert encoder.names() == ["a:g[u]", "a:g[v]", "a:g[w]"]
    assert_allclose(matrix, pd.get_dummies(X["g"]).mul(X["a"], axis=0))


@pytest.mark.parametrize("term", ["poly(a, 3)", "scale(a)", "bs(a, df=5)", "C(n)", "te(a, b)"])
def test_new_rows_are_coded_as_the_training_rows_were(X, term):
    encoder, matrix = learn(term, X)
    assert_allclose(encoder.matrix(X[7:8]), matrix[7:8], atol=1e-12)
    assert np.isfinite(encoder.matrix(X.assign(a=5.0))).all()


@pytest.mark.parametrize(("term", "change"), [("g", {"g": "z"}), ("C(n)", {"n": 9})])
def test_unseen_level_is_coded_as_the_mean(X, term, change):
    encoder, matrix = learn(term, X)
    assert_allclose(encoder.matrix(X[:1].assign(**change))[0], matrix.mean(axis=0))


def test_integer_products_do_not_overflow():
    X = pd.DataFrame({"a": [10**10, 3 * 10**10], "b": [10**11, 1]})
    assert_allclose(learn("a:b + I(a^2)", X)[1], [[1e21, 1e20], [3e10, 9e20]])


def test_column_names_are_text():
    names = ["a", "b", "a b", "a:b", "Intercept", "log", "größe", "0", "1", "`", "lambda", "x.1"]
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (40, len(names))), columns=names)
    _, matrix = learn(". + a:b + log(log)", X)
    assert_allclose(matrix, np.column_stack([X, X["a"] * X["b"], np.log(X["log"])]))
    assert_allclose(
        learn(Variables.read(names).formula(read(". + a:b + log(log)", names)), X)[1], matrix
    )
    model = GAMLSSRegressor().fit(X, X["a"] ** 2)
    assert model.coefficients_["mu"].index.tolist() == ["(Intercept)", *names]


def test_columns_outside_the_formula_are_not_read(X):
    messy = X.assign(when=pd.Timestamp("2020"), gap=np.nan, who=[f"id{i}" for i in range(60)])
    assert_allclose(
        *(GAMLSSRegressor("NO", "a").fit(each, X["b"]).predict(each) for each in (X, messy))
    )
