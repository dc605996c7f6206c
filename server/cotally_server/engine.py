"""The parts that serve calls, put together."""

import threading
from concurrent.futures import ThreadPoolExecutor

from cotally_server.dataset.catalog import Catalog
from cotally_server.dataset.cooccurrence_index import CooccurrenceIndexes
from cotally_server.dataset.replica import Replica
from cotally_server.dataset.state import Resources
from cotally_server.reads.query_batch import Queries
from cotally_server.search.dynamic_mis import LiveCopies
from cotally_server.writes.staging import Staging
from cotally_server.writes.writer import Writer


class Engine:
    def __init__(self, resources: Resources, live_memory: int, threads: int) -> None:
        self.resources = resources
        self.store, self.pool, self.limits, self.budget = resources
        self.catalog = Replica(resources, log) if (log := self.store.log) else Catalog(resources)
        self.staging = Staging(self.store, self.limits)
        self.live_copies = LiveCopies(live_memory)
        self.cooccurrences = CooccurrenceIndexes(self.budget)
        self.threads = ThreadPoolExecutor(threads, "fisher")
        self.queries = Queries(self.catalog, self.threads.map)
        self.writer = Writer(self.catalog, on_rebuild=self.live_copies.clear)
        self.stopping = threading.Event()
        self._tidier = ThreadPoolExecutor(1, "tidy")
        self._tidying = self._tidier.submit(self.pool.tidy)

    def patrol(self) -> bool:
        """To be called several times a second. Says whether answers can be given."""
        self.live_copies.forget_stale()
        self.cooccurrences.forget_useless()
        if self._tidying.done():  # on a thread, since health mustn't wait for a worker
            self._tidying = self._tidier.submit(self.pool.tidy)
        return self.pool.whole.is_set() and self.store.is_in_touch and not self.stopping.is_set()

    def end_watches(self) -> None:
        """They never end by themselves, so a drain would wait for them."""
        self.stopping.set()
        for dataset in self.catalog.all(allow_stale=True):
            dataset.wake_followers()

    def close(self) -> None:
        self.writer.close()
        self.threads.shutdown()
