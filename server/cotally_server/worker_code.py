"""What a worker imports as it starts, so that no request waits for a kernel to load."""

from cotally_server.mining import rules, self_sufficiency, substitutes  # noqa: F401
from cotally_server.reads import compare, suggest, timeline  # noqa: F401
from cotally_server.search import scheduler  # noqa: F401
