"""A dataset's names, and the small integers that stand for them everywhere else."""

import threading
import unicodedata
from collections.abc import Iterator, Sequence
from copy import copy, deepcopy

import numpy as np

from cotally_server.arrays.bag import RowBag
from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.texts import TERMINATOR, Texts
from cotally_server.arrays.types import AnyArray, Int32Array, resized, with_room
from cotally_server.dataset.values import NamedRows
from cotally_server.errors import InvalidArgumentError, LimitExceededError, quoted
from cotally_server.limits import Limits
from cotally_server.store.ledger import NAMES_IN_A_PAGE
from cotally_server.store.name_ids import ITEMS, distinct

_BYTES_BESIDE_A_NAME = 100
_NAMES_AT_A_TIME = size_threshold(2**15, 4)  # so that no step keeps the GIL, or a lock, for long


class _Lookup:
    """From spellings to ids. One thread changes it while others read."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._spellings = RowBag()
        self._ids = np.full(1, -1, np.int32)  # by spelling; the last is spare, for "not found"
        self._forgotten = 0

    def find(self, texts: Texts) -> Int32Array:
        words = texts.words
        with self._lock:
            return self._ids.take(self._spellings.find(words))

    def copy(self) -> "_Lookup":
        other = _Lookup()
        other._spellings, other._ids = deepcopy(self._spellings), self._ids.copy()
        other._forgotten = self._forgotten
        return other

    def set(self, words: Rows, ids: AnyArray) -> None:
        if words.n > _NAMES_AT_A_TIME:
            self._set_aside(deepcopy(self._spellings), self._ids.copy(), words, ids)
        else:
            with self._lock:
                self._ids = _set(self._spellings, self._ids, words, ids)

    def forget(self, texts: Texts) -> None:
        self._ids[self._spellings.find(texts.words)] = -1
        self._forgotten += texts.n
        if 2 * self._forgotten > len(self._ids):
            kept, self._forgotten = np.flatnonzero(self._ids >= 0), 0
            words, ids = self._spellings.rows.take(kept), self._ids[kept]
            self._set_aside(RowBag(), self._ids[:0], words, ids)

    def _set_aside(self, spellings: RowBag, known: Int32Array, words: Rows, ids: AnyArray) -> None:
        known = _set(spellings, known, words, ids)
        with self._lock:
            self._spellings, self._ids = spellings, known


def _set(spellings: RowBag, known: Int32Array, words: Rows, ids: AnyArray) -> Int32Array:
    places = spellings.add(words)
    known = with_room(known, spellings.rows.n + 1, -1)
    known[places] = ids
    return known


class Vocabulary:
    """An id is freed when no snapshot can see it, so that ever-new names take no more room.

    Only the dataset's writer changes it. A name that it adds has a count of 0 in earlier versions,
    which their readers can't tell from a name that isn't there.
    """

    def __init__(self, folded: bool, number: int = ITEMS) -> None:
        self.folded = folded
        self.names: AnyArray = np.zeros(0, object)  # by id; empty where it is free
        self.name_keys = np.zeros(0, np.int32)  # by id: a hash of the name
        self.nbytes = 0
        self._unsaved: set[int] = set()  # the pages that the store has otherwise
        self._saving: set[int] = set()  # those that it has been given, but may not have committed
        self._what = ("An item", "An attribute's name", "An attribute's text")[min(number, 2)]
        self._lookup = _Lookup()  # by key, and by the spelling that is shown
        self._size = 0
        self._free = np.zeros(0, np.int64)
        self._sharing, self._is_shared = threading.Lock(), False

    def restore(self, names: Sequence[bytes], counts: Int32Array) -> bool:
        """Takes the stored names, unless one that occurs is missing.

        A crash may have left some that don't occur, even twice.
        """
        self._size = len(names)
        is_stored = np.fromiter(map(bool, names), np.bool_, len(names))
        is_used = resized(counts, len(names)) > 0
        if np.count_nonzero(is_stored & is_used) < np.count_nonzero(counts):
            return False
        ids, self._free = np.flatnonzero(is_used), np.flatnonzero(~is_used)
        shown = Texts.of(list(map(names.__getitem__, ids.tolist())))
        self._enter(ids, shown, self.keys_of(shown))
        self._unsaved = set((np.flatnonzero(is_stored & ~is_used) // NAMES_IN_A_PAGE).tolist())
        return True

    def __len__(self) -> int:
        """One more than the largest id that has been used."""
        return self._size

    def keys_of(self, names: Texts) -> Texts:
        """What names are compared by."""
        if not self.folded:
            return names
        # Folding case can undo a normal form, and normalising can bring in capitals.
        caseless = unicodedata.normalize("NFKC", _as_one_string(names)).casefold()
        return _trimmed(unicodedata.normalize("NFKC", caseless), self._what)

    def find(self, names: Texts, limits: Limits) -> Int32Array:
        """The id of each name, or -1."""
        ids = self._lookup.find(names)
        if len(ids) and ids.min() < 0:
            _check(names, limits, self._what)
            if self.folded:
                missed = np.flatnonzero(ids < 0)
                ids[missed] = self._lookup.find(self.keys_of(names.take(missed)))
        return ids

    def add(self, named: NamedRows, limits: Limits) -> tuple[Int32Array, Int32Array]:
        """The id of each name that the rows use, and the ids that are new.

        Common items get low ids. Rows are sorted by id, so they then share prefixes in the MEIT.
        """
        ids = self.find(named.names, limits)
        if not len(ids) or ids.min() >= 0:
            return ids, ids[:0]
        uses = np.zeros(len(ids), np.int32)
        named.rows.add_counts(uses)
        missed = np.flatnonzero((ids < 0) & (uses > 0))
        spellings = named.names.take(missed)
        keys, bag = self.keys_of(spellings), RowBag()
        which = bag.add(keys.words, uses[missed])
        new = np.empty(bag.rows.n, np.int32)
        new[np.argsort(-bag.weights, kind="stable")] = self._take_ids(len(new))
        if len(new) < len(which):
            firsts = np.unique(which, return_index=True)[1]
            spellings, keys = spellings.take(firsts), keys.take(firsts)
        shown = _trimmed(_as_one_string(spellings), self._what) if self.folded else spellings
        self._enter(new, shown, keys)
        ids[missed] = new[which]
        return ids, new

    def clashing(self, ids: Int32Array, shown: Texts) -> Int32Array:
        """The ids to release before `adopt`: those that have one of these numbers or names."""
        found, known = self._lookup.find(self.keys_of(shown)), ids < self._size
        clashing: Int32Array = distinct(np.append(found[found >= 0], ids[known]))
        return clashing[self.names[clashing].astype(np.bool_)]

    def adopt(self, ids: Int32Array, shown: Texts) -> None:
        """Gives free ids the names that another server has given them, and has saved."""
        size, unsaved = max(self._size, int(ids.max()) + 1), self._unsaved
        free = np.append(self._free, np.arange(self._size, size))
        self._free, self._size, self._unsaved = free[~np.isin(free, ids)], size, set()
        self._enter(ids, shown, self.keys_of(shown))
        self._unsaved = unsaved

    def copy(self) -> "Vocabulary":
        other = copy(self)
        other.names, other.name_keys = self.names.copy(), self.name_keys.copy()
        other._lookup, other._unsaved = self._lookup.copy(), self._unsaved.copy()
        other._sharing, other._is_shared = threading.Lock(), False
        return other

    def mark_unsaved(self, ids: AnyArray) -> None:
        self._unsaved.update(distinct(ids // NAMES_IN_A_PAGE).tolist())

    def release(self, ids: AnyArray) -> None:
        """Frees these distinct ids, which no snapshot can see."""
        with self._sharing:
            if self._is_shared:
                self.names, self._is_shared = self.names.copy(), False
        for first in range(0, len(ids), _NAMES_AT_A_TIME):
            some = ids[first : first + _NAMES_AT_A_TIME]
            some = some[self.names[some].astype(np.bool_)]
            shown = Texts.of(self.names[some].tolist())
            self._lookup.forget(shown)
            if self.folded:
                self._lookup.forget(self.keys_of(shown))
            self._free = np.append(self._free, some)
            self.names[some] = b""
            self._note_change(some, -_bytes_of(shown))

    def snapshot(self) -> AnyArray:
        """The names by id. Those that a snapshot can see now will stay as they are."""
        with self._sharing:
            self._is_shared = True
            return self.names

    @property
    def has_unsaved_pages(self) -> bool:
        return bool(self._unsaved)

    def take_unsaved_pages(self) -> Iterator[tuple[int, list[bytes]]]:
        """To be followed by `finish_saving`."""
        pages = self._unsaved
        for page in sorted(pages):
            stop = min((page + 1) * NAMES_IN_A_PAGE, self._size)
            yield page, self.names[page * NAMES_IN_A_PAGE : stop].tolist()
        self._saving, self._unsaved = self._saving | pages, set()

    def finish_saving(self, is_committed: bool) -> None:
        if not is_committed:
            self._unsaved |= self._saving
        self._saving = set()

    def _take_ids(self, n: int) -> AnyArray:
        kept = max(len(self._free) - n, 0)
        self._free, reused = self._free[:kept], np.sort(self._free[kept:])
        first, self._size = self._size, self._size + n - len(reused)
        return np.append(reused, np.arange(first, self._size))

    def _enter(self, ids: AnyArray, shown: Texts, keys: Texts) -> None:
        self.names = with_room(self.names, self._size, b"")
        self.name_keys = with_room(self.name_keys, self._size)
        for first in range(0, len(ids), _NAMES_AT_A_TIME):
            some = np.arange(first, min(first + _NAMES_AT_A_TIME, len(ids)))
            piece = shown if len(some) == len(ids) else shown.take(some)
            self.names[ids[some]] = np.fromiter(piece.tolist(), object, piece.n)
        self.name_keys[ids] = keys.words.hashes()
        self._lookup.set(keys.words, ids)
        if shown.data != keys.data:
            self._lookup.set(shown.words, ids)
        self._note_change(ids, _bytes_of(shown))

    def _note_change(self, ids: AnyArray, nbytes: int) -> None:
        self.nbytes += nbytes
        self.mark_unsaved(ids)


def name_order(names: AnyArray, items: Int32Array) -> Int32Array:
    """Each item's place among these, by name."""
    spelled = names[items].tolist()
    places = {name: place for place, name in enumerate(sorted(set(spelled)))}
    return np.fromiter(map(places.__getitem__, spelled), np.int32, len(spelled))


def _bytes_of(names: Texts) -> int:
    return 3 * len(names.data) + _BYTES_BESIDE_A_NAME * names.n


def _as_one_string(names: Texts) -> str:
    """The terminator becomes U+DCFF, which neither normalising nor folding touches."""
    return names.data.decode(errors="surrogateescape")


def _trimmed(names: str, what: str) -> Texts:
    if names.split(maxsplit=1) != [names]:  # some name has a space
        names = "\udcff".join(map(str.strip, names.split("\udcff")))
    trimmed = Texts(names.encode(errors="surrogateescape"))
    if not trimmed.lengths.all():
        raise empty_item(what)
    return trimmed


def empty_item(what: str = "An item") -> InvalidArgumentError:
    return InvalidArgumentError(f"{what} is a non-empty string, but one is empty or blank.")


def _check(names: Texts, limits: Limits, what: str) -> None:
    lengths = names.lengths
    if not lengths.all():
        raise empty_item(what)
    if lengths.max() > limits.max_name_bytes:
        raise LimitExceededError(
            f"{what} may have {limits.max_name_bytes:,} bytes (max_name_bytes), but "
            f"{quoted(names.tolist()[lengths.argmax()])} has {lengths.max():,}."
        )
    try:
        names.data.replace(TERMINATOR, b" ").decode()
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 20, 0) : error.end + 20]
        raise InvalidArgumentError(f"Names must be UTF-8, but {quoted(near)} is not.") from None
