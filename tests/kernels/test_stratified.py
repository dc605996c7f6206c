import math

import numpy as np
from hypothesis import given, settings
from pytest import approx  # noqa: PT013
from scipy.special import logsumexp
from scipy.stats import hypergeom

from cotally_server.arrays.cancel import Cancel
from cotally_server.stats.adjusted import Splits, _weakest
from cotally_server.stats.e_values import least_log10_e_values
from tests import strategies
from tests.public_data import expected


def log10_p(strata, count, negative=False):
    n, a, b = np.array(strata).T
    both = np.zeros_like(a)
    both[0] = count
    splits = Splits(np.arange(2), *np.arange(3, dtype=np.int32)[:, None])
    return _weakest(n, np.array([a, b, both]), splits, np.full(1, -1e18), negative, Cancel())[0][0]


def convolved(strata):
    """The log of the chance of each sum."""
    total = np.zeros(1)
    for n, a, b in strata:
        chances = hypergeom.logpmf(np.arange(min(a, b) + 1), n, a, b)
        wider = np.full(len(total) + len(chances) - 1, -np.inf)
        for shift, chance in enumerate(chances):
            part = wider[shift : shift + len(total)]
            np.logaddexp(part, total + chance, out=part)
        total = wider
    return total


def test_the_published_tails_come_back(shared):
    for row in expected(shared, "stratified"):
        strata = [list(map(int, each.split(","))) for each in row["strata (n,a,b)"].split()]
        assert log10_p(strata, int(row["count"])) == approx(float(row["log10_p"]), abs=0.002)


@settings(max_examples=3 * settings().max_examples)
@given(strategies.seeds)
def test_both_tails_agree_with_a_convolution(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([2, 3, 10, 60, 500, 10**7], rng.integers(1, 4))
    strata = []
    for n in rng.choice(sizes, rng.choice([2, 3, 8, 40])).tolist():
        a, b = (int(min(n, 200) * rng.random() ** rng.choice([0.3, 3]) + 0.5) for _ in range(2))
        strata.append((n, a, n - b if rng.random() < 0.2 else b))
    chances = convolved(strata)
    possible = np.flatnonzero(chances > -np.inf)
    near = possible[np.argsort(-chances[possible])[:40]]
    for count in {*possible[:2], *possible[-3:], *rng.choice(possible, 6), *rng.choice(near, 6)}:
        for negative, tail in ((False, chances[count:]), (True, chances[: count + 1])):
            right = logsumexp(tail) / math.log(10)
            assert log10_p(strata, count, negative) == approx(right, abs=0.002, rel=1e-6)


def test_the_published_e_values_come_back(shared):
    for row in expected(shared, "e-values"):
        vector = np.array([int(row[name]) for name in ("count", "a", "b", "n")], np.int32)
        (value,) = least_log10_e_values(vector, np.array([3]), np.array([3]), negative=False)
        assert value == approx(float(row["log10_e"]), abs=1e-4)
