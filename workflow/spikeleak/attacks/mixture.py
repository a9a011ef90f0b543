"""A likelihood ratio from as little as one IN and one OUT value a record, which show no spread of their own.

All records share one model. A record has a usual value under models that trained on it, and another under the rest.
Across records those two are jointly normal, and each network adds normal noise. The target's values are a mixture of
both kinds, so they tell noise from real differences between records without its membership being known.
"""

import math

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit

FEWEST_RECORDS = 10  # with both an IN and an OUT reference
MOST_RECORDS = 2000  # of the fit
_SHRINKAGE = 1.0  # toward statistics that are uncorrelated
# As a share of the spread of IN minus OUT values. Without a floor, the fit is spent on rates that saturate and tie.
_LEAST_NOISE = 0.4


def _direction(gaps: np.ndarray) -> np.ndarray:
    """From IN minus OUT values [n, F], the weights [F] whose sum tells the two apart best (Fisher's discriminant)."""
    covariance = np.atleast_2d(np.cov(gaps, rowvar=False))
    ridge = _SHRINKAGE * covariance.diagonal().mean() + 1e-12
    return np.linalg.solve(covariance + ridge * np.eye(len(covariance)), gaps.mean(0))


def log_density(values: np.ndarray, member: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    """[N], up to a constant, of values [K, N] under K networks with this membership.

    The parameters are the IN and OUT means, the logarithms of the IN and OUT noise, and the Cholesky factor
    [[a, 0], [b, c]] of the covariance of a record's usual IN and OUT values.
    """
    mean_in, mean_out, noise_in, noise_out, a, b, c = map(float, parameters)
    log_noise = np.where(member, noise_in, noise_out)
    precision, deviation = np.exp(-2 * log_noise), values - np.where(member, mean_in, mean_out)
    first, second = np.where(member, a, b), np.where(member, 0, c)  # each value's share in two standard normals
    # Those two are integrated out by Woodbury's identity, which leaves a 2 x 2 matrix [[p, q], [q, r]] a record.
    p, q, r = 1 + (precision * first**2).sum(0), (precision * first * second).sum(0), 1 + (precision * second**2).sum(0)
    u, v = (precision * deviation * first).sum(0), (precision * deviation * second).sum(0)
    determinant = p * r - q**2
    explained = (r * u**2 - 2 * q * u * v + p * v**2) / determinant
    return -((precision * deviation**2).sum(0) - explained + np.log(determinant)) / 2 - log_noise.sum(0)


def _both_ways(values: np.ndarray, member: np.ndarray, parameters: np.ndarray) -> list[np.ndarray]:
    """Log densities [N] of the references' values and then the target's, if it trained on the record and if not."""
    cases = (np.vstack([member, np.full(member.shape[1], trained)]) for trained in (True, False))
    return [log_density(values, case, parameters) for case in cases]


def _fit(values: np.ndarray, member: np.ndarray, least_noise: float) -> np.ndarray:
    """The most likely parameters. The target's share of members is fitted with them."""

    def cost(guess: np.ndarray) -> float:
        inside, outside = _both_ways(values, member, guess[1:])
        return -float(np.logaddexp(inside + log_expit(guess[0]), outside + log_expit(-guess[0])).mean())

    means, floor = [values[:-1][side].mean() for side in (member, ~member)], np.log(least_noise)
    start = [0.0, *means, floor + 0.3, floor + 0.3, 0.6, 0.6, least_noise]
    free, noise = (-10.0, 10.0), (floor, 2.0)
    bounds = [(-3.0, 3.0), free, free, noise, noise, free, free, free]
    return np.asarray(minimize(cost, start, method="L-BFGS-B", bounds=bounds, tol=1e-6).x[1:])


def log_ratio(target: np.ndarray, references: np.ndarray, member: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """[N], from the target's statistics [N, F] and the references' [R, N, F]. It learns from the `usable` records.

    It is 0 where the references trained on nearly the same records, so that no IN value meets an OUT value.
    """
    both = usable & member.any(0) & ~member.all(0)
    if both.sum() < FEWEST_RECORDS:
        return np.zeros(len(target))
    inside, outside = (references[:, both].mean(0, where=side[:, both, None]) for side in (member, ~member))
    gaps = (inside - outside).astype(np.float64)
    weights = _direction(gaps)
    values = np.concatenate([references, target[None]]) @ weights
    size = values[:-1, usable].std() or 1.0
    values = (values - values[:-1, usable].mean()) / size
    least_noise = max(_LEAST_NOISE * (gaps @ weights).std() / size, 1e-3)
    some = np.flatnonzero(usable)[:: math.ceil(usable.sum() / MOST_RECORDS)]
    if_member, if_not = _both_ways(values, member, _fit(values[:, some], member[:, some], least_noise))
    return if_member - if_not
