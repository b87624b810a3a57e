"""Each family against SciPy, finite differences and its own definition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from sklearn_fsa import Family
from sklearn_fsa._models.gamlss.catalogue import FAMILIES, get_family
from sklearn_fsa._models.gamlss.likelihood import Likelihood, Response
from sklearn_fsa._models.gamlss.special import digamma_gap, log_gamma_gap, trigamma

POINTS = {
    "NO": (1.5, 0.7),
    "GA": (3.0, 0.6),
    "LOGNO": (0.4, 0.5),
    "IG": (2.0, 0.4),
    "WEI": (2.0, 1.7),
    "TF": (1.0, 2.0, 6.0),
    "BCCG": (5.0, 0.4, 1.3),
    "BCT": (5.0, 0.3, 0.8, 7.0),
    "BCPE": (5.0, 0.3, 1.2, 2.6),
    "BE": (0.3, 0.35),
    "PO": (3.5,),
    "NBI": (4.0, 0.6),
    "ZIP": (3.0, 0.25),
    "BI": (0.3,),
    "ZINBI": (4.0, 0.6, 0.25),
    "BB": (0.3, 0.4),
    "ZAGA": (3.0, 0.6, 0.25),
    "BEINF": (0.3, 0.35, 0.4, 0.2),
    "SHASHo": (1.0, 2.0, 0.4, 0.8),
}
TRIALS = 9
SCIPY = {
    "NO": stats.norm(1.5, 0.7).logpdf,
    "GA": stats.gamma(1 / 0.36, scale=3 * 0.36).logpdf,
    "LOGNO": stats.lognorm(0.5, scale=np.exp(0.4)).logpdf,
    "IG": stats.invgauss(2 * 0.16, scale=1 / 0.16).logpdf,
    "WEI": stats.weibull_min(1.7, scale=2).logpdf,
    "TF": stats.t(6, 1, 2).logpdf,
    "BE": stats.beta(0.3 * (0.35**-2 - 1), 0.7 * (0.35**-2 - 1)).logpdf,
    "PO": stats.poisson(3.5).logpmf,
    "NBI": stats.nbinom(1 / 0.6, 1 / (1 + 0.6 * 4)).logpmf,
    "ZIP": lambda y: np.log(0.25 * (y == 0) + 0.75 * stats.poisson(3).pmf(y)),
    "BI": stats.binom(TRIALS, 0.3).logpmf,
    "ZINBI": lambda y: np.log(0.25 * (y == 0) + 0.75 * np.exp(SCIPY["NBI"](y))),
    "BB": stats.betabinom(TRIALS, 0.3 / 0.4, 0.7 / 0.4).logpmf,
    "ZAGA": lambda y: np.where(y == 0, np.log(0.25), np.log(0.75) + SCIPY["GA"](y)),
    "BEINF": lambda y: np.log(
        np.select([y == 0, y == 1], [0.4, 0.2], np.exp(SCIPY["BE"](y))) / 1.6
    ),
}
every_family = pytest.mark.parametrize("name", POINTS)


def family_of(name):
    family = get_family(name)
    return family.with_trials(TRIALS) if name in ("BI", "BB") else family


def quantiles(name, count=12):
    levels = (np.arange(count) + 0.5) / count
    return family_of(name).distribution(*POINTS[name]).ppf(levels)


def moved(point, k, step):
    return [value + step * (j == k) for j, value in enumerate(point)]


def test_every_family_is_tested_and_has_plain_names():
    assert [family.__name__ for family in FAMILIES] == list(POINTS)
    assert get_family("Negative binomial").name == "NBI"
    with pytest.raises(ValueError, match=r"Unknown family 'gama'.*'GA' \('gamma'\)"):
        get_family("gama")


@pytest.mark.parametrize("name", SCIPY)
def test_density_is_scipys(name):
    y = quantiles(name)
    assert_allclose(family_of(name).log_density(y, *POINTS[name]), SCIPY[name](y), atol=1e-11)


@pytest.mark.parametrize(
    ("name", "tau", "standard"),
    [
        ("BCCG", (), stats.norm()),
        ("BCT", (5.0,), stats.t(5)),
        ("BCPE", (1.5,), stats.gennorm(1.5, scale=1 / stats.gennorm(1.5).std())),
    ],
)
def test_box_cox_with_power_one_is_a_truncated_standard(name, tau, standard):
    y = np.linspace(0.5, 12, 9)
    expected = standard.logpdf((y - 5) / 3) - np.log(3) - standard.logsf(-5 / 3)
    assert_allclose(family_of(name).log_density(y, 5.0, 0.6, 1.0, *tau), expected, atol=1e-11)


@every_family
def test_density_agrees_with_distribution_and_mean(name):
    family, point, y = family_of(name), POINTS[name], quantiles(name)
    law = family.distribution(*point)
    if family.is_discrete:
        mass = np.exp(family.log_density(np.arange(y[-1] + 1), *point)).sum()
        assert mass == pytest.approx(law.cdf(y[-1]))
    else:
        mass, _ = integrate.quad(lambda t: np.exp(family.log_density(t, *point)), y[0], y[-1])
        below, atom = law.cdf(y[0]), family.point_mass(y[-1], *point)
        assert below + mass + atom == pytest.approx(law.cdf(y[-1]))
        assert law.cdf(y[6]) == pytest.approx(6.5 / 12)
    shares = family.on_scale_of_mean(quantiles(name, 2000 if name == "BB" else 20000))
    assert family.mean(*point) == pytest.approx(shares.mean(), rel=1e-3)


@pytest.mark.parametrize(
    ("name", "point"), [*POINTS.items(), ("BCCG", (5.0, 0.3, 0.0)), ("BCT", (5.0, 0.5, -1.0, 4.0))]
)
def test_score_is_the_derivative_of_the_density(name, point):
    family, y = family_of(name), quantiles(name)
    for k, score in enumerate(family.score(y, *point)):
        above, below = (family.log_density(y, *moved(point, k, h)) for h in (1e-5, -1e-5))
        assert_allclose(score, (above - below) / 2e-5, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("name", [name for name in SCIPY if name not in ("NBI", "ZINBI", "BB")])
def test_exact_information_is_the_variance_of_the_score(name):
    family, point = family_of(name), POINTS[name]
    scores = np.array(family.score(quantiles(name, 40000), *point))
    information, variance = family.information(*point), scores @ scores.T / 40000
    for j, k in zip(*np.triu_indices(len(point)), strict=True):
        size = np.sqrt(variance[j, j] * variance[k, k])
        assert information.get((j, k), 0) == pytest.approx(variance[j, k], abs=0.01 * size)


@pytest.mark.parametrize(
    ("name", "links"),
    [(name, None) for name in POINTS] + [("GA", {"mu": "inverse"}), ("PO", {"mu": "sqrt"})],
)
def test_derivatives_through_the_links_match_differences(name, links):
    y, weights = quantiles(name), np.arange(1.0, 13)
    y = np.column_stack([y, TRIALS - y]) if name in ("BI", "BB") else y
    likelihood = Likelihood(Response(get_family(name), links, y, weights), y, weights, None)
    pairs = zip(likelihood.response.links, POINTS[name], strict=True)
    eta = [np.full((1, 12), link.forward(value)) for link, value in pairs]
    found = likelihood.derivatives(eta)
    for k in range(len(eta)):
        above, below = moved(eta, k, 1e-5), moved(eta, k, -1e-5)
        slope = (likelihood.deviance(below) - likelihood.deviance(above)) / 4e-5
        assert_allclose(found.score[k].sum(), slope, rtol=1e-6, atol=1e-6)
        for j in range(k + 1):
            scores = [likelihood.derivatives(at).score[j] for at in (below, above)]
            assert_allclose(found.observed[j, k], np.subtract(*scores) / 2e-5, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", ["NO", "GA", "WEI", "BE", "TF"])
def test_default_information_is_near_the_exact_one(name):
    family, point = get_family(name), POINTS[name]
    found, exact = Family.information(family, *point), family.information(*point)
    for (j, k), value in found.items():
        size = np.sqrt(exact[j, j] * exact[k, k])
        assert value == pytest.approx(exact.get((j, k), 0), abs=0.01 * size)


def test_zero_inflation_keeps_the_approximate_information_positive_definite():
    grid = np.meshgrid(np.geomspace(0.05, 1e5, 25), np.geomspace(1e-5, 1e4, 25), [1e-6, 0.3, 0.99])
    matrices = np.zeros((*grid[0].shape, 3, 3))
    for (j, k), value in get_family("ZINBI").information(*grid).items():
        matrices[..., j, k] = matrices[..., k, j] = value
    scale = np.sqrt(np.einsum("...ii->...i", matrices))
    assert np.linalg.eigvalsh(matrices / scale[..., None] / scale[..., None, :]).min() > 0


def test_a_size_that_all_rows_share_changes_nothing():
    family, y = get_family("NBI"), quantiles("NBI", 200)
    shared, each = np.array([[0.6], [1e-5]]), np.repeat([[0.6], [1e-5]], 200, axis=1)
    for method in (family.log_density, family.score):
        assert_allclose(method(y, 4.0, shared), method(y, 4.0, each), rtol=1e-12)


@pytest.mark.parametrize("name", ["BCT", "BCPE"])
def test_only_negligible_tails_are_left_out(name):
    standard = family_of(name).standard(np.geomspace(0.1, 50, 40)[:, None])
    z = np.geomspace(0.1, 1e4, 60)
    assert_allclose(standard.tail(z), standard.cdf(-z), rtol=0, atol=1e-17)


def test_special_functions_are_scipys():
    a = np.geomspace(1e-3, 1e3, 50)
    assert_allclose(log_gamma_gap(a), a * np.log(a) - a - special.gammaln(a), atol=1e-11)
    assert_allclose(digamma_gap(a), np.log(a) - special.digamma(a), rtol=1e-10)
    assert_allclose(trigamma(a), special.polygamma(1, a), rtol=1e-10)
