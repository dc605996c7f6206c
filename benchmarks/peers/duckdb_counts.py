"""Counts whole itemsets in DuckDB, in process and on all cores. It counts no subset."""

from collections import Counter

import duckdb
import pyarrow as pa

_BY_JOIN = """
    SELECT place, count(*) FROM (
        SELECT place FROM asked JOIN lines USING (item)
        GROUP BY place, size, basket HAVING count(*) = size
    ) GROUP BY place
"""
_BY_BITS = (
    "SELECT place, bit_count(bit_and(cover)) FROM asked JOIN covers USING (item) GROUP BY place"
)
_LARGEST_JOIN = 3 * 10**7  # rows; the bitstrings are faster long before


def _lines(rows, position):
    return pa.table(
        {
            position: [number for number, row in enumerate(rows) for _ in row],
            "size": [len(row) for row in rows for _ in row],
            "item": [item for row in rows for item in row],
        }
    )


class DuckDBCounts:
    def __init__(self, rows):
        rows = list(map(set, rows))
        self._counts = Counter(item for row in rows for item in row)
        self._database = duckdb.connect()
        self._database.register("given", _lines(rows, "basket"))
        self._database.execute(f"""
            CREATE TABLE lines AS SELECT basket, item FROM given ORDER BY item;
            CREATE TABLE covers AS
            SELECT item, bitstring_agg(basket, 0, {len(rows) - 1}) AS cover FROM lines GROUP BY item
        """)

    def ways_to_count(self, itemsets):
        """By name: the usual join of order lines, and a bitstring for each item."""
        self._database.register("asked", _lines(itemsets, "place"))

        def way(query):
            def count():
                counts = dict(self._database.execute(query).fetchall())
                return [counts.get(place, 0) for place in range(len(itemsets))]

            return count

        ways = {"DuckDB bits": way(_BY_BITS)}
        if sum(self._counts[item] for each in itemsets for item in each) <= _LARGEST_JOIN:
            ways["DuckDB join"] = way(_BY_JOIN)
        return ways
