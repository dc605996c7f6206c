"""Events with twelve attributes, of which some are errors, for causes that are known."""

import numpy as np
import pandas as pd

VALUES = {"region": 5, "os": 4, "version": 8, "browser": 6, "plan": 3, "host": 20}
VALUES |= {"endpoint": 12, "method": 4, "language": 10, "network": 3, "cache": 2}
# Two share a condition, and one has a bound.
CAUSES = [
    {"region=1", "os=2", "plan=0"},
    {"region=1", "browser=3"},
    {"method=1", "latency_ms>=250"},
]


def events(n, causes, seed):
    """One in a hundred fails for no cause, and three in ten of those that a cause is in."""
    rng = np.random.default_rng(seed)
    columns = {name: rng.integers(values, size=n) for name, values in VALUES.items()}
    latency, chance = np.round(rng.lognormal(4.85, 0.7, n), 1), np.full(n, 0.01)
    for cause in causes:
        tests = [
            latency >= float(value) if name.endswith(">") else columns[name] == int(value)
            for name, value in (condition.split("=") for condition in cause)
        ]
        chance[np.all(tests, axis=0)] = 0.3
    columns["status"] = (rng.random(n) < chance).astype(int)
    labels = {name: [*map(str, range(values))] for name, values in VALUES.items()}
    labels["status"] = ["ok", "error"]
    frame = pd.DataFrame({n: pd.Categorical.from_codes(c, labels[n]) for n, c in columns.items()})
    return frame.assign(latency_ms=latency)


def insert(dataset, frame, times=None):
    return dataset.insert([()] * len(frame), times=times, attributes=frame.to_dict("records"))


def is_cause(conditions, cause):
    """The bound may be at either cut point beside it."""
    rounded = {
        "latency_ms>=250"
        if text.startswith("latency_ms>=") and 215 <= float(text[12:]) <= 300
        else text
        for text in conditions
    }
    return rounded == cause


def finds_just(differences, causes):
    unowed = [row.conditions for row in differences if not row.owed_to]
    return len(unowed) == len(causes) and all(any(is_cause(x, c) for x in unowed) for c in causes)
