"""Hostile requests for any call, drawn from the schema itself.

A wholly random request fails at its first field. So each starts valid, and has a few faults put in.
"""

import math
import struct

from google.protobuf.descriptor import FieldDescriptor as Field
from hypothesis import strategies as st

from cotally.v1 import service_pb2 as pb

DATASET = "target"
_NAMES = ["a", "b", "c", "unknown", "", " ", "\0", "É", "x" * 1024, "x" * 70_000]
_NAMES += ["time.hour", "Europe/Paris"]
_SMALL = [0, 1, 2, 3, 4, 8, 17]
_VALUES = {
    Field.CPPTYPE_BOOL: st.booleans(),
    Field.CPPTYPE_ENUM: st.sampled_from([*range(8), -1, 2**31 - 1]),
    Field.CPPTYPE_INT32: st.sampled_from([*_SMALL, -1, 10**9, 2**31 - 1, -(2**31)]),
    Field.CPPTYPE_INT64: st.sampled_from([*_SMALL, -1, 253402300799, 2**63 - 1, -(2**63)]),
    Field.CPPTYPE_UINT32: st.sampled_from([*_SMALL, 2**31 - 1, 2**31, 2**32 - 1]),
    Field.CPPTYPE_UINT64: st.sampled_from([*_SMALL, 2**31, 2**32, 2**63 - 1, 2**63, 2**64 - 1]),
    Field.CPPTYPE_DOUBLE: st.sampled_from(
        [0, -0.0, 5e-324, 1e-300, 0.3, 1, -1, 10, 1e308, math.inf, -math.inf, math.nan]
    ),
    Field.CPPTYPE_STRING: st.sampled_from(_NAMES),
}
_BYTES = st.one_of(
    st.lists(st.sampled_from([b"a", b"b", b"\xff", b"\xc3", b"\0", b"\1", b"\2"])).map(b"".join),
    st.lists(_VALUES[Field.CPPTYPE_INT64], max_size=3).map(
        lambda values: struct.pack(f"<{len(values)}q", *values)
    ),
)

_PLAIN = [{"items": ["a", "b"]}, {"items": ["c"]}]
_PACKED = {
    "names": b"a\xffb\xffc\xff",
    "items": {"width": 1, "data": bytes([0, 1, 2])},
    "sizes": {"width": 1, "data": bytes([2, 1])},
}
_WRITTEN = [
    {"transactions": _PLAIN},
    {"transactions": [{"items": ["a"], "customer": "c", "attributes": {"a": "b", "b": 1}}]},
    {"packed": {"rows": _PACKED, "ids": b"1\xff2\xff", "times": bytes(16)}},
]
_QUERIES = [{"itemsets": _PLAIN}, {"packed": _PACKED}, {"itemsets": _PLAIN, "subsets": True}]
_SEARCHES = [{"thresholds": {"min_count": 1}, "packed": form} for form in (False, True)]
_SCOPES = [
    {"scope": {"where": [{"attribute": "a", "values": ["b"]}]}},
    {"scope": {"where_not": [{"attribute": "b", "at_least": 2}], "since_ago": {"seconds": 99}}},
    {"scope": {"within": ["a"], "until": {"seconds": 2**32}}, "adjustment": {"adjust_for": ["a"]}},
]
_QUERIES += [{"itemsets": _PLAIN, **fields} for fields in _SCOPES]
_VALID = {
    "Insert": _WRITTEN,
    "StagePart": [{"load_id": "a", **fields} for fields in _WRITTEN],
    "Delete": [{"transactions": _PLAIN}, {"packed": _PACKED}, {"ids": ["1"]}, {"before": {}}],
    "QueryBatch": _QUERIES,
    "MineMIS": _SEARCHES,
    "MineRules": _SEARCHES,
    "Watch": [{"mine": {"dataset": DATASET, **fields}} for fields in _SEARCHES]
    + [{"query": {"dataset": DATASET, **fields}} for fields in _QUERIES[:2]]
    + [
        {call: {"dataset": DATASET, **each}} for call in ("compare", "discover") for each in _SCOPES
    ],
    "Compare": _SCOPES,
    "Timeline": [{"itemsets": _PLAIN}],
    "Discover": [{}, {"packed": True}, {"negative": True}, *_SCOPES],
    "Suggest": [{"baskets": _PLAIN}, {"packed": _PACKED}, {"baskets": _PLAIN, **_SCOPES[2]}],
}


@st.composite
def hostile(draw, method):
    """The bytes of a request."""
    random = draw(st.randoms(use_true_random=True))  # even, where Hypothesis favours first fields
    request = getattr(pb, f"{method}Request")(**random.choice(_VALID.get(method, [{}])))
    if hasattr(request, "dataset"):
        request.dataset = DATASET
    for _ in range(random.randint(1, 3)):
        _spoil(draw, random, request)
    data = request.SerializeToString()
    if random.random() < 0.1:
        cut = random.randint(0, len(data))
        return data[:cut] + draw(st.binary(max_size=3)) + data[cut + 1 :]
    return data


def _spoil(draw, random, message):
    if not message.DESCRIPTOR.fields:
        return
    # Most often a field with more fields in it.
    fields = message.DESCRIPTOR.fields
    (field,) = random.choices(fields, [3 if each.message_type else 1 for each in fields])
    value = getattr(message, field.name)
    if not field.message_type:
        scalars = _BYTES if field.type == Field.TYPE_BYTES else _VALUES[field.cpp_type]
        if field.is_repeated:
            value.extend(draw(st.lists(scalars, min_size=1, max_size=20)))
        else:
            setattr(message, field.name, draw(scalars))
    elif field.message_type.GetOptions().map_entry:
        key, entry = field.message_type.fields
        if entry.message_type:
            _spoil(draw, random, value[draw(_VALUES[key.cpp_type])])
        else:
            value[draw(_VALUES[key.cpp_type])] = draw(_VALUES[entry.cpp_type])
    else:
        _spoil(draw, random, value.add() if field.is_repeated else value)
