"""The datasets by name."""

from cotally_server.dataset.state import Dataset, Resources
from cotally_server.errors import not_found
from cotally_server.pool.requests import Ping


class Catalog:
    def __init__(self, resources: Resources) -> None:
        """Loads every dataset of the store."""
        self.by_name: dict[str, Dataset] = {}
        for ledger in resources.store.ledgers():
            dataset = Dataset(ledger, ledger.head(), resources)
            dataset.load()
            self.by_name[dataset.head.name] = dataset
            resources.budget.hold(dataset.head.uid, dataset.nbytes)
        resources.pool.ask_all(Ping())
        resources.pool.mark_rebuilt()

    def get(self, name: str) -> Dataset:
        if dataset := self.by_name.get(name):
            return dataset
        raise not_found(name)

    def all(self) -> list[Dataset]:
        return [dataset for _, dataset in sorted(self.by_name.copy().items())]
