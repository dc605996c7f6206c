"""The definitions, written as plainly as possible and in exact arithmetic. Rows are sets."""

import math
from collections import Counter
from fractions import Fraction
from itertools import combinations
from types import SimpleNamespace


def subsets(items, smallest=0, largest=None):
    items = sorted(items)
    sizes = range(smallest, (len(items) if largest is None else largest) + 1)
    return [frozenset(subset) for size in sizes for subset in combinations(items, size)]


def splits(itemset):
    return [(side, itemset - side) for side in subsets(itemset, 1, len(itemset) - 1)]


def log10(value):
    return math.log10(value.numerator) - math.log10(value.denominator)


def fisher(n, a, b, both, negative=False):
    tail = range(both + 1) if negative else range(both, min(a, b) + 1)
    ways = sum(math.comb(a, x) * math.comb(n - a, b - x) for x in tail if x <= b)
    return Fraction(ways, math.comb(n, b))


def layered(alpha, items, size):
    levels = (alpha / (2 ** (k - 1) * math.comb(items, k)) for k in range(2, min(size, items) + 1))
    return min([alpha, *levels])


def by_names(itemset):
    return len(itemset), sorted(itemset)


class Data:
    def __init__(self, rows, within=(), without=()):
        rows = [frozenset(row) for row in rows]
        self.rows = [row for row in rows if row >= set(within) and row.isdisjoint(without)]
        self.n = len(self.rows)
        self.items = sorted(set().union(*self.rows))
        self.counts = Counter()
        for row, times in Counter(self.rows).items():
            for subset in subsets(row):
                self.counts[subset] += times
        self.occurring = [itemset for itemset in self.counts if itemset]

    def is_redundant(self, itemset):
        return any(self.counts[itemset - {item}] == self.counts[itemset] for item in itemset)

    def verdict(self, itemset, level, negative=False):
        n, both = self.n, self.counts[itemset]
        sides = {split: (self.counts[split[0]], self.counts[split[1]]) for split in splits(itemset)}
        sides = sides if both or negative else {}
        p_values = {split: fisher(n, a, b, both, negative) for split, (a, b) in sides.items()}
        p = max(p_values.values(), default=Fraction(1))
        expected = (min if negative else max)(
            (Fraction(a * b, n) for a, b in sides.values() if a * b), default=None
        )
        return SimpleNamespace(
            items=itemset,
            count=both,
            p=p,
            p_values=p_values,
            productive=len(itemset) > 1 and p <= level,
            redundant=self.is_redundant(itemset),
            lift=expected and both / expected,
            leverage=expected and (both - expected) / n,
        )

    def frequent(self, min_support=0, min_count=1, beta=0, item_min_support=(), item_min_count=()):
        def ceiling(fraction, total):
            return math.ceil(Fraction(str(fraction)) * total)

        def mis(item):
            given = [ceiling(item_min_support[item], self.n)] if item in item_min_support else []
            given += [item_min_count[item]] if item in item_min_count else []
            usual = [ceiling(beta, self.counts[frozenset([item])]), ceiling(min_support, self.n)]
            return max(1, *(given or [*usual, min_count]))

        return {x: self.counts[x] for x in self.occurring if self.counts[x] >= min(map(mis, x))}

    def mine(self, kind="all", limit=None, **options):
        """A list of itemsets with their counts, the most frequent first."""
        admits = take_constraints(options)
        frequent = self.frequent(**options)
        is_of_kind = {
            "all": lambda x: True,
            "closed": lambda x: all(self.counts[y] < frequent[x] for y in self.occurring if y > x),
            "maximal": lambda x: not any(y > x for y in frequent),
            "generators": lambda x: not self.is_redundant(x),
        }[kind]
        found = [(x, count) for x, count in frequent.items() if admits(x) and is_of_kind(x)]
        return sorted(found, key=lambda pair: (-pair[1], by_names(pair[0])))[:limit]

    def rule(self, antecedent, consequent):
        n, both = self.n, self.counts[antecedent | consequent]
        a, c = self.counts[antecedent], self.counts[consequent]
        return SimpleNamespace(
            antecedent=antecedent,
            consequent=consequent,
            count=both,
            confidence=Fraction(both, a),
            lift=Fraction(both * n, a * c),
            leverage=Fraction(both * n - a * c, n * n),
            conviction=Fraction((n - c) * a, n * (a - both)) if both < a else math.inf,
            p=fisher(n, a, c, both),
        )

    def rules(self, max_consequent_size=1, keep_redundant=False, **options):
        def improves(rule):
            shorter = subsets(rule.antecedent, 1, len(rule.antecedent) - 1)
            return all(self.rule(a, rule.consequent).confidence < rule.confidence for a in shorter)

        rules = [
            self.rule(antecedent, consequent)
            for itemset, _ in self.mine(**options)
            for antecedent, consequent in splits(itemset)
            if len(consequent) <= max_consequent_size
        ]
        return [rule for rule in rules if keep_redundant or improves(rule)]

    def discover(self, k, by, alpha, negative=False, **options):
        def level(itemset):
            return layered(alpha, len(self.items), len(itemset))

        admits = take_constraints(options)
        found = [
            verdict
            for x in (subsets(self.items, 2, 2) if negative else self.occurring)
            if admits(x) and not any(map(self.is_redundant, subsets(x, 1, len(x) - 1)))
            if (verdict := self.verdict(x, level(x), negative)).productive
        ]
        sign = 1 if negative else -1
        found.sort(key=lambda v: (sign * getattr(v, by), -v.count, by_names(v.items)))
        found, sufficient = found[:k], []
        for verdict in sorted(found, key=lambda v: -len(v.items)):
            x = verdict.items
            extras = [y - x for y in sufficient if y > x]
            rest = Data(row for row in self.rows if not any(row >= extra for extra in extras))
            verdict.self_sufficient = rest.verdict(x, level(x), negative).productive
            sufficient += [x] if verdict.self_sufficient else []
        return found


def take_constraints(options):
    """Removes the constraints from some options, and returns the test that they make."""
    sizes = range(options.pop("min_size", 1), options.pop("max_size", 10**6) + 1)
    containing, excluding = set(options.pop("containing", ())), set(options.pop("excluding", ()))
    return lambda x: len(x) in sizes and x >= containing and x.isdisjoint(excluding)


def replay(history):
    """The rows that survive a list of ("insert", rows) and ("delete", rows, limit)."""
    held = Counter()
    for kind, rows, *limit in history:
        for row in map(frozenset, rows):
            held[row] += 1 if kind == "insert" else -min(held[row], limit[0] or math.inf)
    return list(held.elements())
