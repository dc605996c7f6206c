"""A WatchRequest as what to keep live, how often, and in which form."""

from typing import NamedTuple

from cotally.v1 import service_pb2 as pb
from cotally_server.engine import Engine
from cotally_server.errors import InvalidArgumentError
from cotally_server.reads.watch import Pace, Watched
from cotally_server.reads.watch_findings import WatchedDifferences, WatchedDiscoveries
from cotally_server.reads.watch_itemsets import WatchedItemsets
from cotally_server.reads.watch_verdicts import WatchedVerdicts
from cotally_server.rpc import decode


class AskedWatch(NamedTuple):
    dataset: str
    watched: Watched
    pace: Pace
    field: str  # of a reply's rows in the plain form
    is_packed: bool


def decode_watch(request: pb.WatchRequest, engine: Engine) -> AskedWatch:
    kind, interval = request.WhichOneof("result"), decode.interval(request)
    watched: Watched
    match kind:
        case "mine":
            watched = WatchedItemsets(decode.mining(request.mine), engine.live_copies)
        case "query" if not request.query.subsets:
            watched = WatchedVerdicts(
                decode.query(request.query, engine.limits), engine.threads.map
            )
        case "discover":
            watched = WatchedDiscoveries(decode.discovery(request.discover))
        case "compare":
            watched = WatchedDifferences(decode.comparison(request.compare))
        case _:
            raise InvalidArgumentError(
                "A watch needs `mine`, `discover`, `compare`, or `query` without `subsets`."
            )
    inner = getattr(request, kind)
    slides = decode.scope(inner.scope).slides or decode.scope(request.compare.versus).slides
    pace = Pace(interval if kind in ("discover", "compare") else 0, interval if slides else None)
    field = {"mine": "itemsets", "compare": "differences"}.get(kind, "verdicts")
    is_packed = inner.HasField("packed") if kind == "query" else inner.packed
    return AskedWatch(inner.dataset, watched, pace, field, is_packed)
