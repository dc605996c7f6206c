"""The datasets by name."""

import logging
import uuid

from cotally_server.dataset.state import Dataset, Resources
from cotally_server.errors import DamagedError, not_found
from cotally_server.pool.requests import Ping
from cotally_server.store.ledger import Head
from cotally_server.store.writable_ledger import WritableLedger

log = logging.getLogger(__name__)


class Catalog:
    def __init__(self, resources: Resources) -> None:
        """Loads every dataset of the store."""
        self.resources = resources
        self.by_name: dict[str, Dataset] = {}
        self.being_made: set[str] = set()
        self.untidy: set[Dataset] = set()  # which have work for the housekeeper, dropped ones too
        resources.pool.ask_all(Ping())
        # One that has lost its head may seem to have the name of an intact one.
        loaded = sorted(
            map(self._load, resources.store.ledgers()), key=lambda each: bool(each.damage)
        )
        for dataset in loaded:
            self.untidy.add(dataset)
            if not dataset.is_dropped and dataset.head.name not in self.by_name:
                self.by_name[dataset.head.name] = dataset
                dataset.hold_memory()
        resources.pool.mark_rebuilt()

    def get(self, name: str) -> Dataset:
        if dataset := self.by_name.get(name):
            dataset.check_intact()
            return dataset
        raise not_found(name)

    def all(self) -> list[Dataset]:
        return [dataset for _, dataset in sorted(self.by_name.copy().items())]

    def _load(self, ledger: WritableLedger) -> Dataset:
        unknown = Head(ledger.name, uuid.uuid4().hex, False)
        dataset = None
        try:
            head = ledger.head()
            dataset = Dataset(ledger, head or unknown, self.resources)
            if head:
                dataset.load()
            else:
                dataset.drop()
        except DamagedError as error:
            dataset = dataset or Dataset(ledger, unknown, self.resources)
            dataset.mark_damaged(error)
        return dataset
