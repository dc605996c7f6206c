"""Writes that share one commit: resolved in order, committed, applied, then acknowledged."""

import json
import sqlite3
import time
import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from cotally_server.dataset.state import Dataset, Resources, state_of
from cotally_server.dataset.values import State
from cotally_server.dataset.version import Version
from cotally_server.errors import RequestIdReusedError, not_found, quoted
from cotally_server.store.ledger import Head
from cotally_server.writes.edit import Edit
from cotally_server.writes.kinds import Tally, Write


class Receipt(NamedTuple):
    state: State
    tally: Tally


def now() -> int:
    """In microseconds since 1970."""
    return time.time_ns() // 1000


class Commit:
    def __init__(self, datasets: dict[str, Dataset], resources: Resources) -> None:
        self._datasets, self._resources = datasets, resources
        self._now = now()
        self._cleanup = ExitStack()
        self._attempted: list[Edit] = []
        self._resolved: list[Edit] = []
        self._latest: dict[str, Edit] = {}  # by name

    def run(self, writes: Sequence[Write]) -> Sequence[Receipt | Exception]:
        """Raises only if the store has writes that the memory lacks, which is fatal."""
        with self._cleanup:
            try:
                with self._resources.store.transaction():
                    outcomes = [self._attempt(write) for write in writes]
                    kept = {edit.dataset for edit in self._latest.values() if not edit.is_drop}
                    for dataset in kept:
                        dataset.save_names()
            except Exception as error:
                outcomes = [error] * len(writes)
            else:
                for dataset in kept:
                    dataset.mark_names_saved()
                for edit in self._resolved:
                    self._apply(edit)
            # Only now: a later write of the commit may use a name that an earlier one emptied.
            for edit in self._attempted:
                edit.dataset.free_unused_names()
                held = self._datasets.get(edit.head.name) is edit.dataset
                self._resources.budget.hold(edit.head.uid, edit.dataset.nbytes if held else 0)
        return outcomes

    def _attempt(self, write: Write) -> Receipt | Exception:
        try:
            # A write that fails gives back its room in the budget at once, for those behind it.
            with ExitStack() as cleanup, self._resources.store.savepoint():
                receipt, edit = self._resolve(write, cleanup)
                self._cleanup.push(cleanup.pop_all())
        except sqlite3.Error:
            raise  # SQLite may have rolled back the whole transaction
        except Exception as error:
            return error
        if edit:
            self._resolved.append(edit)
            self._latest[write.dataset] = edit
        return receipt

    def _resolve(self, write: Write, cleanup: ExitStack) -> tuple[Receipt, Edit | None]:
        store = self._resources.store
        write.cancel.check()
        if write.request_id and (earlier := store.reply_to(write.request_id)):
            if earlier[0] != write.digest:
                raise RequestIdReusedError(
                    f"The request_id {quoted(write.request_id)} was used for a write with other "
                    "content. Give each write an id of its own."
                )
            state, tally = json.loads(earlier[1])
            return Receipt(State(*state), tally), None

        dataset, version = self._find(write) or self._create(write)
        edit = Edit(dataset, version, self._now, self._resources, cleanup)
        self._attempted.append(edit)
        if (tally := write.is_void(edit)) is not None:
            return Receipt(state_of(version.head), tally), None
        tally = write.resolve(edit)
        edit.dataset.expect(edit.version.completed(edit.head))
        edit.ledger.save_head(edit.head)
        receipt = Receipt(state_of(edit.head), tally)
        if write.request_id:
            store.save_reply(write.request_id, write.digest, json.dumps(receipt), self._now)
        return receipt, edit

    def _find(self, write: Write) -> tuple[Dataset, Version] | None:
        if edit := self._latest.get(write.dataset):
            return None if edit.is_drop else (edit.dataset, edit.version)
        dataset = self._datasets.get(write.dataset)
        return (dataset, dataset.version) if dataset else None

    def _create(self, write: Write) -> tuple[Dataset, Version]:
        if not write.creates:
            raise not_found(write.dataset)
        store, _, limits, _ = self._resources
        limits.check("max_datasets", len({*self._datasets, *self._latest, write.dataset}))
        head = Head(write.dataset, uuid.uuid4().hex, write.folded)
        dataset = Dataset(store.create(head), head, self._resources)
        return dataset, dataset.version

    def _apply(self, edit: Edit) -> None:
        name = edit.head.name
        if edit.is_drop:
            self._datasets.pop(name).drop()
        else:
            edit.dataset.apply(edit.version, edit.steps())
            self._datasets[name] = edit.dataset
