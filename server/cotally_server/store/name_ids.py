"""The ids by which records refer to the names of items, of attributes and of their texts."""

import numpy as np

from cotally_server.arrays.types import AnyArray, Int32Array
from cotally_server.store.records import Records
from cotally_server.trees.details import is_present

# The numbers of a dataset's vocabularies. Each attribute's texts have one of their own.
ITEMS, ATTRIBUTES, FIRST_TEXTS = range(3)

_IDS_WORTH_A_TABLE = 4096


def distinct(ids: AnyArray) -> AnyArray:
    """Sorted."""
    if len(ids) < _IDS_WORTH_A_TABLE:
        return np.unique(ids)
    seen = np.zeros(ids.max(initial=0) + 1, np.bool_)
    seen[ids] = True
    return np.flatnonzero(seen).astype(ids.dtype)


def ids_in(records: Records) -> dict[int, Int32Array]:
    """By vocabulary, the distinct ids that some transactions use."""
    used, names = {ITEMS: distinct(records.rows.items)}, []
    for attribute, column in records.details.attributes.items():
        name, is_numeric = divmod(attribute, 2)
        if len(values := column[is_present(column)]):
            names.append(name)
            if not is_numeric:
                used[FIRST_TEXTS + name] = distinct(values)
    return used | ({ATTRIBUTES: np.array(names, np.int32)} if names else {})
