"""Packed replies, built a row at a time from what columns.proto says."""

import struct

from cotally.v1 import columns_pb2 as pb


def integers(values):
    return pb.Integers(width=8, data=struct.pack(f"<{len(values)}Q", *values))


def texts(values):
    return b"".join(value.encode() + b"\xff" for value in values)


def front_coded(rows):
    names = sorted({item for row in rows for item in row}, reverse=True)
    items, shared, previous = [], [], []
    for row in rows:
        common = max(n for n in range(len(row) + 1) if row[:n] == previous[:n])
        items += map(names.index, row[common:])
        shared.append(common)
        previous = row
    return pb.PackedRows(
        names=texts(names),
        items=integers(items),
        sizes=integers(list(map(len, rows))),
        shared=integers(shared),
    )


def table(**columns):
    def column(values):
        match values[0]:
            case bool():
                return pb.Column(flags=bytes(values))
            case int():
                return pb.Column(integers=integers(values))
            case float():
                return pb.Column(doubles=struct.pack(f"<{len(values)}d", *values))
            case tuple():
                itemsets = front_coded([list(each) for row in values for each in row])
                sizes = integers(list(map(len, values)))
                return pb.Column(row_lists={"itemsets": itemsets, "sizes": sizes})
        return pb.Column(rows=front_coded(values))

    return pb.Table(columns={name: column(values) for name, values in columns.items() if values})
