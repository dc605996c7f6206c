"""The datasets by name."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cotally_server.arrays.cancel import Cancel
from cotally_server.dataset.snapshot import Snapshot
from cotally_server.dataset.state import Dataset, Resources
from cotally_server.dataset.turns import Turns
from cotally_server.errors import DamagedError, not_found
from cotally_server.pool.requests import Ping
from cotally_server.store.ledger import Ledger
from cotally_server.store.session import Session
from cotally_server.store.writable_ledger import WritableLedger


class Catalog:
    """For a server that has its store to itself, and so is never stale."""

    def __init__(self, resources: Resources) -> None:
        """Loads every dataset of the store."""
        self.resources, self.turns = resources, Turns()
        self.by_name: dict[str, Dataset] = {}
        self.being_made: set[str] = set()
        self.untidy: set[Dataset] = set()  # which have work for the housekeeper, dropped ones too
        resources.pool.ask_all(Ping())
        self._load_all()
        resources.pool.mark_rebuilt()

    def get(self, name: str, allow_stale: bool = False) -> Dataset:
        if dataset := self.by_name.get(name):
            dataset.check_intact()
            return dataset
        raise not_found(name)

    def all(self, allow_stale: bool = False) -> list[Dataset]:
        return [dataset for _, dataset in sorted(self.by_name.copy().items())]

    @contextmanager
    def writing(self, name: str, check: Callable[[], object]) -> Iterator[Session]:
        """The turn to change a dataset, which is up to date. A long wait calls `check`."""
        with self.turns.of(name), self.resources.store.session(name) as session:
            yield session

    @contextmanager
    def stored(self, name: str, cancel: Cancel) -> Iterator[tuple[Snapshot, Ledger]]:
        """A dataset in the store, and a snapshot of that revision, which can't ask the shards."""
        while True:  # again only if a whole write comes between the two
            cancel.check()
            dataset = self.get(name)
            with self.resources.store.snapshot(dataset.ledger) as (ledger, head):
                if not head:
                    raise not_found(name)
                if version := dataset.pin_stored(head.revision):
                    with Snapshot(dataset, cancel, version) as snapshot:
                        yield snapshot, ledger
                    return

    def _load_all(self) -> None:
        loaded = [self._load(ledger, ledger) for ledger in self.resources.store.ledgers()]
        # One that has lost its head may seem to have the name of an intact one.
        for dataset in sorted(loaded, key=lambda each: bool(each.damage)):
            if not dataset.is_dropped:
                self.by_name.setdefault(dataset.head.name, dataset)

    def _load(self, ledger: WritableLedger, source: Ledger) -> Dataset:
        """`source` reads the same dataset, and nothing changes under it."""
        dataset = Dataset.unknown(ledger, self.resources)
        try:
            if head := source.head():
                source.view_at(head)
                dataset.load(source, head)
            else:
                dataset.drop()
        except DamagedError as error:
            dataset.mark_damaged(error)
        except BaseException:
            dataset.drop()
            raise
        self.untidy.add(dataset)
        return dataset
