"""Starts a real server with two workers, and asks it about a small shop."""

from itertools import combinations

from shop import orders, shuffled

import cotally


def show(question: str, result: cotally.Result[object]) -> None:
    _caption, *table = repr(result).splitlines()
    print(f"\n{question}", *table, sep="\n  ")


def count_pairs(label: str, dataset: cotally.Dataset) -> None:
    verdicts = dataset.query(combinations([row.item for row in dataset.items(limit=1000)], 2))
    plain, real = (verdicts.column(field).sum() for field in ("productive", "real"))
    print(f"  {label:<18}{len(verdicts):>6}{plain:>21}{real:>7}")


with cotally.local(workers=2) as client:
    baskets, customers, countries = map(list, zip(*orders(), strict=True))
    shop, noise = client.dataset("shop"), client.dataset("shuffled")
    shop.insert(baskets, customers=customers, attributes=[{"country": c} for c in countries])
    noise.insert(shuffled(baskets))
    print(f"A gRPC server on {client.address} holds {len(baskets):,} orders.")

    print("\nShuffle the items between the orders, and nothing goes together any more.")
    print("The usual test still finds plenty, since large orders hold more of everything:")
    print(f"  {'':<19}Pairs   Pass Fisher's test   Real")
    count_pairs("The shop's orders", shop)
    count_pairs("After shuffling", noise)

    pairs = [["gin", "tonic"], ["flour", "soap"], ["jam", "sardines"], ["milk", "coffee"]]
    show("A rare pair may be real, and a common one mere chance:", shop.query(pairs))
    show("Everything that is real, found with no threshold:", shop.discover())
    show("Items that avoid each other:", shop.discover(k=1, negative=True))
    show("What to offer with pasta:", shop.suggest(["pasta"], k=3))
    show("What sets the orders from Ireland apart:", shop.compare(where={"country": "Ireland"}))

    shop.insert([["rice", "limes"]] * 300)
    show("Answers follow the data. After 300 more orders:", shop.query([["rice", "limes"]]))
    shop.delete([["rice", "limes"]], limit=300)
    show("And once they are deleted:", shop.query([["rice", "limes"]]))
