"""A made-up shop with a few planted associations. Run it to write its orders as a CSV file."""

import csv
import random
import sys
from typing import NamedTuple

# Bought on their own, in this share of orders. Milk and bananas meet often, by chance alone.
STAPLES = {
    "milk": 0.45,
    "bananas": 0.35,
    "eggs": 0.20,
    **dict.fromkeys(["bread", "apples", "cheese", "onions", "potatoes", "yogurt"], 0.10),
    **dict.fromkeys(["rice", "butter", "pasta", "flour", "sugar", "oil", "soap", "salt"], 0.04),
    **dict.fromkeys(["limes", "tonic", "pesto", "parmesan", "gin", "sardines", "jam"], 0.01),
}
# Bought together.
HABITS = {
    ("bread", "butter"): 0.10,
    ("pasta", "pesto", "parmesan"): 0.04,
    ("gin", "tonic"): 0.015,
}
# Most customers drink one or the other, and few drink both.
DRINKS = [["tea"], ["coffee"], ["tea", "coffee"], []]
TASTES = {"France": [20, 50, 2, 28], "Ireland": [50, 20, 2, 28]}
# Two things that fool a test of independence: restaurants, which buy more of everything, and one
# customer who places the same order every week.
RESTAURANTS, APPETITE = 0.06, 12
WEEKLY_ORDER, WEEKS = ["jam", "sardines"], 50


class Order(NamedTuple):
    items: list[str]
    customer: str
    country: str


def orders(n: int = 5000, seed: int = 7) -> list[Order]:
    rng = random.Random(seed)
    made = [Order(WEEKLY_ORDER, "C0", "Ireland")] * WEEKS
    while len(made) < n:
        appetite = APPETITE if rng.random() < RESTAURANTS else 1
        country = rng.choice(list(TASTES))
        odds = {item: appetite * share / (1 - share) for item, share in STAPLES.items()}
        items = {item for item in STAPLES if rng.random() < odds[item] / (1 + odds[item])}
        items.update(*(habit for habit, share in HABITS.items() if rng.random() < share))
        items.update(*rng.choices(DRINKS, TASTES[country]))
        if items:
            made.append(Order(sorted(items), f"C{rng.randint(1, 4 * n)}", country))
    rng.shuffle(made)
    return made


def shuffled(baskets: list[list[str]], seed: int = 7) -> list[list[str]]:
    """Baskets of the same sizes, with each item as often, in which nothing goes together.

    Random pairs of baskets deal out again the items that they don't share (Curveball).
    """
    rng, sets = random.Random(seed), list(map(set, baskets))
    for _ in range(20 * len(sets)):
        a, b = rng.sample(range(len(sets)), 2)
        shared, loose = sets[a] & sets[b], sorted(sets[a] ^ sets[b])
        rng.shuffle(loose)
        cut = len(sets[a]) - len(shared)
        sets[a], sets[b] = shared.union(loose[:cut]), shared.union(loose[cut:])
    return list(map(sorted, sets))


if __name__ == "__main__":
    lines = csv.writer(sys.stdout, lineterminator="\n")
    lines.writerow(["order", "item", "customer", "country"])
    for number, order in enumerate(orders(), 1):
        lines.writerows([f"A{number}", item, order.customer, order.country] for item in order.items)
