"""The datasets by name, and what every call on them needs."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from cotally_server.arrays.cancel import Cancel
from cotally_server.dataset.copies import Copies
from cotally_server.dataset.dataset import Dataset
from cotally_server.dataset.edit import Resources
from cotally_server.dataset.sharing import Sharing
from cotally_server.dataset.staging import Staging
from cotally_server.dataset.values import Answer, NamedScope
from cotally_server.dataset.view import View, not_found
from cotally_server.dataset.writer import Writer
from cotally_server.pool.protocol import Ping


class Catalog:
    def __init__(self, resources: Resources, live_memory: int, threads: int) -> None:
        """Loads every dataset of the store."""
        self.store, self.pool, self.limits, self.budget = resources
        self.staging = Staging(self.store.folder, self.limits)
        self.copies = Copies(self.pool, self.budget, live_memory)
        self.threads = ThreadPoolExecutor(threads, "fisher")
        self._tidier = ThreadPoolExecutor(1, "tidy")
        self._tidying = self._tidier.submit(self.pool.tidy)
        self.sharing: Sharing[Any, Answer] = Sharing()
        self.is_stopping = False
        self._datasets: dict[str, Dataset] = {}
        for ledger in self.store.ledgers():
            dataset = Dataset(ledger, ledger.head(), self.pool)
            dataset.load()
            self._datasets[dataset.head.name] = dataset
            self.budget.hold(dataset.head.uid, dataset.nbytes)
        self.pool.ask_all(Ping())
        self.pool.mark_rebuilt()
        self.writer = Writer(self._datasets, resources, on_rebuild=self.copies.clear)

    def get(self, name: str) -> Dataset:
        if dataset := self._datasets.get(name):
            return dataset
        raise not_found(name)

    def all(self) -> list[Dataset]:
        return [dataset for _, dataset in sorted(self._datasets.copy().items())]

    def view(self, dataset: Dataset, scope: NamedScope, cancel: Cancel) -> View:
        return View(dataset, self.pool, self.limits, scope, cancel)

    def patrol(self) -> bool:
        """To be called several times a second. Says whether answers can be given."""
        self.pool.check_pulses()
        self.staging.forget_idle()
        self.copies.forget_stale()
        if self._tidying.done():  # on a thread, since health mustn't wait for a worker
            self._tidying = self._tidier.submit(self.pool.tidy)
        return self.pool.whole.is_set() and not self.is_stopping

    def end_watches(self) -> None:
        """They never end by themselves, so a drain would wait for them."""
        self.is_stopping = True
        for dataset in self.all():
            dataset.wake_followers()

    def close(self) -> None:
        self.writer.close()
        self.threads.shutdown()
