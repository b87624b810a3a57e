"""Each family's deviance, gradient and Hessian over the rows, in loops that vectorise."""

import numpy as np

from ..._runtime.jit import in_place, inlined

BINOMIAL, POISSON, GAMMA = range(3)


@inlined
def _exp(x: float) -> float:
    """exp(x) for |x| up to 700, where it is clipped, with a relative error below 1e-13.

    Numba calls the C library's exp one number at a time, which is most of a fit's cost. With
    x = k log 2 + r and |r| <= 0.35, this is 2^k times Taylor's series of exp(r) to degree 12.
    """
    x = min(max(x, -700.0), 700.0)
    twos = np.floor(x * 1.4426950408889634 + 0.5)
    r = x - twos * 0.6931471805599453
    r2 = r * r
    even = 1 / 40320 + r2 * (1 / 3628800 + r2 * (1 / 479001600))
    even = 1 + r2 * (1 / 2 + r2 * (1 / 24 + r2 * (1 / 720 + r2 * even)))
    odd = 1 / 5040 + r2 * (1 / 362880 + r2 * (1 / 39916800))
    odd = 1 + r2 * (1 / 6 + r2 * (1 / 120 + r2 * odd))
    # Only the conversion to 32 bits vectorises. Uncompiled, the shift would stay in 32 bits too.
    exponent = np.int64(np.int32(twos)) + 1023
    return (even + r * odd) * np.int64(exponent << 52).view(np.float64)


@inlined
def _log_from_one_to_two(x: float) -> float:
    """log(x) for x from 1 to 2, with an absolute error below 1e-15.

    It is log(sqrt 2) + 2 artanh(s), where |s| <= 0.18, by the series of artanh to degree 19.
    """
    s = (x - 1.4142135623730951) / (x + 1.4142135623730951)
    s2 = s * s
    series = 1 / 11 + s2 * (1 / 13 + s2 * (1 / 15 + s2 * (1 / 17 + s2 * (1 / 19))))
    series = 1 + s2 * (1 / 3 + s2 * (1 / 5 + s2 * (1 / 7 + s2 * (1 / 9 + s2 * series))))
    return 0.34657359027997264 + 2 * s * series


@inlined
def _log(x: float) -> float:
    """log(x) for a positive, normal x, from its binary exponent and its fraction."""
    bits = np.float64(x).view(np.int64)
    fraction = np.int64((bits & (2**52 - 1)) | (1023 << 52)).view(np.float64)
    return _log_from_one_to_two(fraction) + np.int32((bits >> 52) - 1023) * 0.6931471805599453


@in_place
def differentiate(
    family: int,
    predictors: np.ndarray,
    responses: np.ndarray,
    logs: np.ndarray,
    weights: np.ndarray,
    gradient: np.ndarray,
    hessian: np.ndarray,
) -> float:
    """Return the residual deviance, and fill in the log-likelihood's derivatives for each row.

    `gradient` is (q, n) like `predictors`. `hessian` is (q, q, n), and has its sign changed so that
    it is positive. `logs` is log(y).
    """
    total = 0.0
    if len(predictors) > 1:
        return _multinomial(predictors, responses, weights, gradient, hessian)
    eta, y, first, second = predictors[0], responses[0], gradient[0], hessian[0, 0]
    if family == BINOMIAL:
        for i in range(len(eta)):
            odds = _exp(-abs(eta[i]))
            larger = 1 / (1 + odds)
            first[i] = weights[i] * (y[i] - (larger if eta[i] > 0 else odds * larger))
            second[i] = weights[i] * odds * larger * larger
            total += weights[i] * (_log_from_one_to_two(1 + odds) + eta[i] * ((eta[i] > 0) - y[i]))
    elif family == POISSON:
        for i in range(len(eta)):
            mean = _exp(eta[i])
            first[i] = weights[i] * (y[i] - mean)
            second[i] = weights[i] * mean
            total += weights[i] * (y[i] * (logs[i] - eta[i] - 1) + mean)
    else:
        for i in range(len(eta)):
            ratio = _exp(logs[i] - eta[i])
            first[i] = weights[i] * (ratio - 1)
            second[i] = weights[i] * ratio
            total += weights[i] * (eta[i] - logs[i] + ratio - 1)
    return 2 * total


@inlined
def _multinomial(
    predictors: np.ndarray,
    responses: np.ndarray,
    weights: np.ndarray,
    gradient: np.ndarray,
    hessian: np.ndarray,
) -> float:
    q, n = predictors.shape
    # Only the lower triangle of the Hessian is read, which leaves room for scratch above it.
    scratch, total = hessian[0, 1], 0.0
    for i in range(n):
        scratch[i] = 0.0
    for a in range(q):
        for i in range(n):
            scratch[i] = max(scratch[i], predictors[a, i])
    for a in range(q):
        for i in range(n):
            gradient[a, i] = _exp(predictors[a, i] - scratch[i])
            total -= weights[i] * responses[a, i] * predictors[a, i]
    for i in range(n):
        total += weights[i] * scratch[i]
        scratch[i] = _exp(-scratch[i])
    for a in range(q):
        for i in range(n):
            scratch[i] += gradient[a, i]
    for i in range(n):
        total += weights[i] * _log(scratch[i])
        scratch[i] = 1 / scratch[i]
    for a in range(q):
        for i in range(n):
            gradient[a, i] *= scratch[i]
        for b in range(a + 1):
            for i in range(n):
                hessian[a, b, i] = weights[i] * gradient[a, i] * ((a == b) - gradient[b, i])
    for a in range(q):
        for i in range(n):
            gradient[a, i] = weights[i] * (responses[a, i] - gradient[a, i])
    return 2 * total


@inlined
def _entropy(x: float) -> float:
    x = max(x, 1e-300)
    return -x * _log(x)


@in_place
def dual_deviance(
    family: int, residuals: np.ndarray, responses: np.ndarray, logs: np.ndarray, weights: np.ndarray
) -> float:
    """Sum, over the rows, the least that deviance + 2 * residual * predictor can be.

    The residuals must be within the family's range. A family that is not listed gives -inf.
    """
    (q, n), total = residuals.shape, 0.0
    residual, y = residuals[0], responses[0]
    if q > 1:
        for i in range(n):
            rest = 1.0
            for a in range(q):
                mean = responses[a, i] - residuals[a, i] / max(weights[i], 1e-300)
                total += weights[i] * _entropy(mean)
                rest -= mean
            total += weights[i] * _entropy(rest)
    elif family == BINOMIAL:
        for i in range(n):
            mean = y[i] - residual[i] / max(weights[i], 1e-300)
            total += weights[i] * (_entropy(mean) + _entropy(1 - mean))
    elif family == POISSON:
        for i in range(n):
            mean = y[i] - residual[i] / max(weights[i], 1e-300)
            total += weights[i] * (y[i] * (logs[i] - 1) + mean + _entropy(mean))
    elif family == GAMMA:
        for i in range(n):
            excess = residual[i] / max(weights[i], 1e-300)
            total += weights[i] * (excess * (1 + logs[i]) + _entropy(1 + excess))
    else:
        return -np.inf
    return 2 * total
