"""Attributes, scopes, the adjusted test and comparisons, by their definitions."""

import math
from collections import Counter, defaultdict
from datetime import datetime
from fractions import Fraction
from functools import cache
from types import SimpleNamespace
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from scipy.stats import hypergeom

import cotally
from tests import naive

# What the service may be off by. A verdict this near its level may go either way.
SLACK = 0.003


class TooCloseError(Exception):
    pass


class Order(NamedTuple):
    items: frozenset
    id: str
    time: datetime
    customer: str | None
    attributes: dict

    def value(self, name, zone=None):
        local = self.time.astimezone(ZoneInfo(zone or "UTC"))
        parts = {"hour": local.hour, "weekday": local.isoweekday(), "month": local.month}
        return parts[name[5:]] if name.startswith("time.") else self.attributes.get(name)

    def meets(self, name, wanted, zone=None):
        value = self.value(name, zone)
        if isinstance(wanted, cotally.Range):
            low, high = wanted.start, wanted.end
            return (
                value is not None
                and (low is None or low <= value)
                and (high is None or value < high)
            )
        return value in (wanted if isinstance(wanted, list) else [wanted])

    def is_in(
        self, within=(), without=(), where=(), where_not=(), since=None, until=None, zone=None
    ):
        return (
            self.items >= set(within)
            and self.items.isdisjoint(without)
            and all(self.meets(*each, zone) for each in dict(where).items())
            and not any(self.meets(*each, zone) for each in dict(where_not).items())
            and (since is None or self.time >= since)
            and (until is None or self.time < until)
        )


def bands(sizes):
    """By size, the least size of its band."""
    band_of, members = {}, []
    for size in sorted(set(sizes)):
        own = [size] * sizes.count(size)
        wider = members + own
        mean = Fraction(sum(wider), len(wider))
        members = wider if sum((x - mean) ** 2 for x in wider) / len(wider) <= mean / 2 else own
        band_of[size] = members[0]
    return band_of


@cache
def chances(n, a, b):
    return hypergeom.pmf(np.arange(min(a, b) + 1), n, a, b) if n else np.ones(1)


def log10_tail(tables, both, negative=False):
    total = np.ones(1)
    for table in tables:
        total = np.convolve(total, chances(*table))
    return min(math.log10((total[: both + 1] if negative else total[both:]).sum()), 0)


def passes(log10_p, level, slack=1e-9):
    if abs(log10_p - naive.log10(level)) < slack:
        raise TooCloseError
    return log10_p < naive.log10(level)


class Orders:
    """`rows` are the sets that are tested, if they are not the orders' items."""

    def __init__(self, orders, adjust_for=(), zone=None, negative=False, rows=None, band_of=None):
        self.orders, self.negative, self.n = orders, negative, len(orders)
        self.rows = rows or [order.items for order in orders]
        self.sizes = [len(order.items) for order in orders]
        self.band_of = band_of or bands(self.sizes)
        self.options = {"adjust_for": adjust_for, "zone": zone, "negative": negative}
        self.strata = [
            (negative or self.band_of[size], *(order.value(name, zone) for name in adjust_for))
            for order, size in zip(orders, self.sizes, strict=True)
        ]
        self.cover = cache(lambda x: [i for i, row in enumerate(self.rows) if row >= x])

    def without(self, itemsets):
        kept = [i for i, row in enumerate(self.rows) if not any(row >= x for x in itemsets)]
        orders, rows = [self.orders[i] for i in kept], [self.rows[i] for i in kept]
        return Orders(orders, **self.options, rows=rows, band_of=self.band_of)

    def count(self, itemset):
        return len(self.cover(frozenset(itemset)))

    def design_effect(self, itemset):
        by_customer = Counter(self.orders[i].customer or i for i in self.cover(itemset)).values()
        return sum(x * x for x in by_customer) / sum(by_customer)

    def adjusted(self, splits):
        whole, n, sign = splits[0][0] | splits[0][1], self.n, -1 if self.negative else 1
        both, sizes, tests = self.count(whole), Counter(self.strata), []
        pairs = sum(size * (size - 1) for size in self.sizes)
        for sides in splits:
            a, b = (Counter(self.strata[i] for i in self.cover(side)) for side in sides)
            tests += [[(n, a.total(), b.total())], [(sizes[s], a[s], b[s]) for s in sizes]]
            if self.negative:
                raised = math.ceil(Fraction(sum(self.sizes) ** 2, pairs)) if pairs else None
                tests += [[(max(raised, n), a.total(), b.total())] if raised else [(n, 0, 0)]]
        effects = [side for split in splits for side in split] if self.negative else [whole]
        effect = max(map(self.design_effect, effects))
        expected = sign * max(sign * sum(Fraction(a * b, m) for m, a, b in each) for each in tests)
        return SimpleNamespace(
            design_effect=effect,
            adjusted_log10_p=max(log10_tail(each, both, self.negative) for each in tests) / effect,
            adjusted_lift=both / expected if expected else 1,
            adjusted_leverage=(both - expected) / n,
        )

    def is_significant(self, splits, level):
        both = self.count(splits[0][0] | splits[0][1])
        tables = ([(self.n, self.count(a), self.count(b))] for a, b in splits)
        return all(passes(log10_tail(each, both, self.negative), level) for each in tables)

    def test(self, splits, level):
        """None unless every split passes Fisher's test."""
        if not (splits and self.is_significant(splits, level)):
            return None
        verdict = self.adjusted(splits)
        verdict.real = passes(verdict.adjusted_log10_p, level, SLACK)
        return verdict

    def each_adds(self, antecedent, consequent, level):
        def adds(item):
            rest = antecedent - {item}
            table = self.count(rest), self.count(antecedent), self.count(rest | consequent)
            return passes(log10_tail([table], self.count(antecedent | consequent)), level)

        return all(map(adds, antecedent))

    def discover(self, k, by, alpha, **options):
        data, admits = naive.Data(self.rows), naive.take_constraints(options)
        needs_pairs = len(set(self.strata)) > 1 or any(order.customer for order in self.orders)

        @cache
        def real(x, among=self):
            verdict = among.test(naive.splits(x), naive.layered(alpha, len(data.items), len(x)))
            return verdict if verdict and verdict.real else None

        found = [
            x
            for x in (naive.subsets(data.items, 2, 2) if self.negative else data.occurring)
            if admits(x) and not any(map(data.is_redundant, naive.subsets(x, 1, len(x) - 1)))
            if (not needs_pairs or all(map(real, naive.subsets(x, 2, 2)))) and real(x)
        ]
        scores = {
            x: getattr(real(x), f"adjusted_{by}") * (1 if self.negative else -1) for x in found
        }
        found.sort(key=lambda x: (scores[x], -data.counts[x], naive.by_names(x)))
        if len(found) > k and scores[found[k - 1]] == scores[found[k]]:
            raise TooCloseError  # sums of floats needn't tie where fractions do
        owed_to = {}
        for x in sorted(found[:k], key=len, reverse=True):
            supersets = {y for y in owed_to if y > x and not owed_to[y]}
            stays = not supersets or real(x, self.without([y - x for y in supersets]))
            owed_to[x] = set() if stays else supersets
        return {x: SimpleNamespace(**vars(real(x)), owed_to=owed_to[x]) for x in found[:k]}


def log10_e_value(n, a, b, both):
    def marginal(k, of):
        return (
            math.lgamma(k + 0.5)
            + math.lgamma(of - k + 0.5)
            - math.lgamma(of + 1)
            - math.log(math.pi)
        )

    def ratio(a, b):
        null = b * math.log(b / n) + (n - b) * math.log(1 - b / n)
        return marginal(both, a) + marginal(b - both, n - a) - null

    return (np.logaddexp(ratio(a, b), ratio(b, a)) - math.log(2)) / math.log(10)


MARK = frozenset(["the first group"])


def conditions_of(orders, left_out):
    """Each order's, for numbers with so few values that every one is a cut point."""
    numbers = defaultdict(set)
    for order in orders:
        for name, value in order.attributes.items():
            numbers[name] |= set() if isinstance(value, str) else {value}
    for order in orders:
        met = set(order.items) - left_out
        for name, value in order.attributes.items():
            if name not in left_out:
                met |= {f"{name}={value}"} if isinstance(value, str) else set()
                met |= {
                    f"{name}{'>=' if value >= cut else '<'}{cut:g}"
                    for cut in sorted(numbers[name])[1:] or numbers[name]
                }
        yield frozenset(met)


def compare(orders, scope, versus, k, by, alpha, max_size, negative, adjust_for=()):
    orders = [order for order in orders if order.is_in(**scope) or order.is_in(**versus)]
    named = ("within", "without", "where", "where_not")
    left_out = {name for each in (scope, versus) for key in named for name in each.get(key, ())}
    rows = list(conditions_of(orders, left_out))
    m, candidates = len(set().union(*rows)), set()
    for row, order in enumerate(orders):
        if order.is_in(**scope) != negative:
            candidates.update(naive.subsets(rows[row], 1, min(max_size, len(rows[row]))))
            rows[row] |= MARK
    data = Orders(orders, adjust_for, rows=rows)

    def is_difference(x, among=data):
        level = alpha / (2 ** len(x) * math.comb(m, len(x)))
        verdict = among.each_adds(x, MARK, level) and among.test([(x, MARK)], level)
        return verdict and verdict.real

    def row_of(x):
        count, met, first = data.count(x | MARK), data.count(x), data.count(MARK)
        return SimpleNamespace(
            conditions=x,
            count=count,
            versus_count=met - count,
            support=Fraction(count, first),
            versus_support=Fraction(met - count, data.n - first),
            rate=Fraction(count, met),
            baseline_rate=Fraction(first, data.n),
            lift=Fraction(count * data.n, met * first),
            leverage=Fraction(count * data.n - met * first, data.n**2),
            log10_p=log10_tail([(data.n, met, first)], count),
        )

    found = [row_of(x) for x in candidates if is_difference(x)]
    found.sort(key=lambda row: (-getattr(row, by), -row.count, naive.by_names(row.conditions)))
    found = found[:k]
    for row in found:
        supersets = {other.conditions for other in found if other.conditions > row.conditions}
        stays = is_difference(row.conditions, data.without(supersets))
        row.owed_to = set() if stays else supersets
    for place, row in enumerate(found):
        for other in found[:place]:
            x, y = row.conditions, other.conditions
            if not (row.owed_to or other.owed_to or y < x or is_difference(x, data.without([y]))):
                row.owed_to = {y}
    return found
