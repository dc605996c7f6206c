"""The exact Cochran–Mantel–Haenszel test: the upper tail of a sum of hypergeometric variables.

Stratum s has n[s] transactions, of which a[s] hold one side and b[s] the other. The tail may be
1e-1000, so each stratum's distribution is tilted by one odds ratio, until their sum centres on the
observed count. That changes each probability by a known factor, and leaves only a few near the mode
that matter. A narrow sum is then convolved. A wide one is close to normal, since it is a sum of
Bernoulli variables, and its Edgeworth series gives log10 p to within 0.002.
"""

import math
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.jit import inline
from cotally_server.arrays.types import FloatArray, Int64Array
from cotally_server.stats.fisher import log_probability, next_ratio

_WIDE_VARIANCE = 6.0
_REACH = 32  # a narrow sum has nothing that matters this far from its mode
_NEGLIGIBLE = 2e-5
_LARGEST_LOG_ODDS = 100.0
_MOST_STEPS = 100

SCRATCH_SIZE = 10 * _REACH


class Margins(NamedTuple):
    n: Int64Array
    a: Int64Array
    b: Int64Array


@inline
def expected_count(margins: Margins) -> float:
    total = 0.0
    for s in range(len(margins.n)):
        total += float(margins.a[s]) * margins.b[s] / max(margins.n[s], 1)
    return total


@inline
def log_p_bound(expected: float, both: int) -> float:
    """Chernoff's upper bound on `stratified_log_p`."""
    return both - expected - both * math.log(both / expected) if both > expected > 0 else 0.0


@inline
def _fitted(n: float, a: float, b: float, odds: float) -> float:
    """The shared count of the table that has this odds ratio (Cornfield 1956)."""
    free, linear = n - a - b, n - a - b + odds * (a + b)
    root = math.sqrt(free * free + odds * (odds * (a - b) ** 2 + 2 * (free * (a + b) + 2 * a * b)))
    return 2 * odds * a * b / (linear + root + 1e-300)


@inline
def _rough_moments(margins: Margins, odds: float) -> tuple[float, float]:
    mean = variance = 0.0
    for s in range(len(margins.n)):
        n, a, b = float(margins.n[s]), float(margins.a[s]), float(margins.b[s])
        shared = _fitted(n, a, b, odds)
        diagonal, off_diagonal = shared * (n - a - b + shared), (a - shared) * (b - shared)
        weight = diagonal * (a + b - 2 * shared) + off_diagonal * (n - a - b + 2 * shared)
        mean += shared
        variance += max(diagonal * off_diagonal, 0.0) / max(weight, 1e-9)
    return mean, variance


@inline
def _tilt(
    n: int, a: int, b: int, odds: float, terms: FloatArray
) -> tuple[int, int, int, tuple[float, float, float, float, float]]:
    """One stratum's tilted probabilities, relative to that of a count near their mode.

    Returns that count, how far the terms go below and above it, and the sums of the terms times the
    powers 0 to 4 of their distance. Those within `_REACH` are put around terms[_REACH].
    """
    lowest, highest = max(a + b - n, 0), min(a, b)
    mode = min(max(int(_fitted(float(n), float(a), float(b), odds) + 0.5), lowest), highest)
    sum0, sum1, sum2, sum3, sum4, below, above = 1.0, 0.0, 0.0, 0.0, 0.0, 0, 0
    terms[_REACH] = 1
    for direction in (-1, 1):
        term, at = 1.0, mode
        while lowest <= at + direction <= highest and term > _NEGLIGIBLE * sum0:
            if direction > 0:
                term *= odds * next_ratio(n, a, b, at)
            else:  # one fewer with both is one more with A and without B
                term *= next_ratio(n, a, n - b, a - at) / odds
            at += direction
            distance = float(at - mode)
            square = distance * distance
            sum0, sum1, sum2 = sum0 + term, sum1 + term * distance, sum2 + term * square
            sum3, sum4 = sum3 + term * square * distance, sum4 + term * square * square
            if abs(at - mode) < _REACH:
                terms[np.uint64(_REACH + at - mode)] = term
        below, above = above, min(abs(at - mode), _REACH - 1)
    return mode, below, above, (sum0, sum1, sum2, sum3, sum4)


@inline
def _cumulants(
    table: FloatArray, margins: Margins, log_odds: float, terms: FloatArray
) -> tuple[float, float, float, float, float]:
    """The log of the factor that normalises the tilted sum, and that sum's first four cumulants."""
    odds, product = math.exp(log_odds), 1.0
    log_scale = mean = variance = third = fourth = 0.0
    for s in range(len(margins.n)):
        n, a, b = margins.n[s], margins.a[s], margins.b[s]
        if not (a and b):
            continue
        mode, _, _, sums = _tilt(n, a, b, odds, terms)
        share = 1 / sums[0]
        m1, m2, m3, m4 = sums[1] * share, sums[2] * share, sums[3] * share, sums[4] * share
        spread = m2 - m1 * m1
        mean, variance = mean + mode + m1, variance + spread
        third += m3 - 3 * m1 * m2 + 2 * m1**3
        fourth += m4 - 4 * m1 * m3 + 6 * m1 * m1 * m2 - 3 * m1**4 - 3 * spread * spread
        log_scale += log_probability(table, n, a, b, mode) + log_odds * mode
        product *= sums[0]
        if product > 1e200:
            log_scale, product = log_scale + math.log(product), 1.0
    return log_scale + math.log(product), mean, variance, third, fourth


@inline
def _convolved_tail(margins: Margins, log_odds: float, both: int, scratch: FloatArray) -> float:
    """The sum over j ≥ 0 of the tilted chance of both + j, divided by the odds ratio j times."""
    odds, first, size = math.exp(log_odds), 0, 1
    terms, total, wider = scratch, scratch[2 * _REACH :], scratch[6 * _REACH :]
    total[0] = 1
    for s in range(len(margins.n)):
        if not (margins.a[s] and margins.b[s]):
            continue
        mode, below, above, sums = _tilt(margins.n[s], margins.a[s], margins.b[s], odds, terms)
        start, stop = 0, size + below + above
        for at in range(stop):
            wider[at] = 0
        for shift in range(below + above + 1):
            chance = terms[np.uint64(_REACH - below + shift)] / sums[0]
            for at in range(size):
                wider[np.uint64(shift + at)] += chance * total[np.uint64(at)]
        while wider[start] < _NEGLIGIBLE**2:
            start += 1
        while wider[stop - 1] < _NEGLIGIBLE**2 or stop - start > 2 * _REACH:
            stop -= 1
        first, size = first + mode - below + start, stop - start
        for at in range(size):
            total[at] = wider[np.uint64(start + at)]
    tail = 0.0
    for at in range(size - 1, max(both - first, 0) - 1, -1):
        tail = tail / odds + total[at]
    return tail


@inline
def _edgeworth_tail(
    excess: float, variance: float, third: float, fourth: float, log_odds: float
) -> float:
    """As `_convolved_tail`, for a count that is `excess` above the tilted mean."""
    deviation, tail, step = math.sqrt(variance), 0.0, 0
    skew, kurtosis = third / (variance * deviation), fourth / (variance * variance)
    if excess < -6 * deviation:
        return 1.0
    while True:
        z = (excess + step) / deviation
        u, weight = z * z, math.exp(-z * z / 2 - log_odds * step)
        series = skew / 6 * z * (u - 3) + kurtosis / 24 * (u * (u - 6) + 3)
        series += skew * skew / 72 * (u * (u * (u - 15) + 45) - 15)
        tail, step = tail + weight * (1 + series), step + 1
        if z > -1 and weight < _NEGLIGIBLE:
            return tail / (deviation * math.sqrt(2 * math.pi))


@inline
def stratified_log_p(table: FloatArray, margins: Margins, both: int, scratch: FloatArray) -> float:
    """The natural log of the chance of `both` or more. `table` holds log factorials."""
    least = most = 0
    for s in range(len(margins.n)):
        least += max(margins.a[s] + margins.b[s] - margins.n[s], 0)
        most += min(margins.a[s], margins.b[s])
    if both <= least:
        return 0.0

    # Newton's method on the logit of the mean, first with rough moments and then with exact ones.
    target, log_odds, low, high = min(both, most - 0.2), 0.0, 0.0, _LARGEST_LOG_ODDS
    is_exact, log_scale, third, fourth = False, 0.0, 0.0, 0.0
    for step in range(2 * _MOST_STEPS):
        if is_exact:
            log_scale, mean, variance, third, fourth = _cumulants(table, margins, log_odds, scratch)
        else:
            mean, variance = _rough_moments(margins, math.exp(log_odds))
        slack = (0.1 + 0.4 * math.sqrt(variance)) * (2 if is_exact else 1)
        if abs(mean - target) <= slack or (mean > target and not log_odds) or step == _MOST_STEPS:
            if is_exact:
                break
            is_exact, low, high = True, 0.0, _LARGEST_LOG_ODDS
            continue
        low, high = (log_odds, high) if mean < target else (low, log_odds)
        above, below = mean - least, most - mean
        change = math.log((target - least) * below / ((most - target) * above))
        log_odds += change * above * below / (variance * (most - least))
        if not low < log_odds < high:  # or it is not a number
            log_odds = (low + high) / 2

    if variance < _WIDE_VARIANCE:
        tail = _convolved_tail(margins, log_odds, both, scratch)
    else:
        tail = _edgeworth_tail(both - mean, variance, third, fourth, log_odds)
    return min(log_scale - log_odds * both + math.log(tail), 0.0)
