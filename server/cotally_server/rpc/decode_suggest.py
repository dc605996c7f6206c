"""A SuggestRequest as plain values."""

from cotally.v1 import service_pb2 as pb
from cotally_server.limits import Limits
from cotally_server.mining.suggest.evidence import EvidenceOptions
from cotally_server.reads.suggest import Suggesting
from cotally_server.rpc import decode

_USUAL_K = 10
_CONFIDENCE_OF_REAL_ONLY, _BECAUSE_OF_REAL_ONLY = 0.05, 2


def decode_suggest(request: pb.SuggestRequest, limits: Limits) -> Suggesting:
    limits.check("max_itemset_size", request.max_because + 1)
    min_confidence = _CONFIDENCE_OF_REAL_ONLY if request.real_only else 0
    if request.HasField("min_confidence"):
        min_confidence = decode.within(request.min_confidence, "min_confidence", 0, 1)
    max_because = request.max_because or (_BECAUSE_OF_REAL_ONLY if request.real_only else 1)
    return Suggesting(
        baskets=decode.batch(request, request.baskets, limits),
        k=decode.positive(request, "k") or _USUAL_K,
        evidence=EvidenceOptions(
            decode.alpha(request), min_confidence, max_because, request.real_only
        ),
        excluding=decode.names(request.excluding),
        among=decode.names(request.among.items) if request.HasField("among") else None,
        scope=decode.scope(request.scope),
        adjustment=decode.adjustment(request.adjustment),
    )
