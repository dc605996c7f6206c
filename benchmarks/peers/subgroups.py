"""pysubgroup, in an environment of its own, since it needs an old numpy.

As a program it takes a pickled dict of columns, a target's name and value, a depth and k. It prints
its fastest exact search's name, seconds and best WRAcc.
"""

import json
import os
import pickle
import subprocess
import sys
import time
from pathlib import Path

PYTHON = os.environ.get(
    "PYSUBGROUP_PYTHON", Path(__file__).parents[2] / ".venv-pysubgroup/bin/python"
)
SEARCHES = "DFS", "Apriori", "BestFirstSearch"


def search(folder, frame, target, value, depth, k):
    source = folder / "columns.pickle"
    source.write_bytes(pickle.dumps({name: column.tolist() for name, column in frame.items()}))
    command = [PYTHON, "-I", __file__, source, target, value, str(depth), str(k)]
    return json.loads(
        subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[-1]
    )


def _main(source, target, value, depth, k):
    import pandas as pd
    import pysubgroup as ps

    frame, results = pd.DataFrame(pickle.loads(Path(source).read_bytes())).astype("category"), []
    selectors = [
        ps.EqualitySelector(name, each)
        for name in frame.drop(columns=target)
        for each in frame[name].unique()
    ]
    for name in SEARCHES:
        algorithm = getattr(ps, name)()
        for size in (2, int(depth)):  # the first compiles what needs it
            task = ps.SubgroupDiscoveryTask(
                frame, ps.BinaryTarget(target, value), selectors, ps.WRAccQF(), int(k), size
            )
            start = time.perf_counter()
            found = algorithm.execute(task)
        results.append((time.perf_counter() - start, name, float(found.results[0][0])))
    print(json.dumps(min(results)))


if __name__ == "__main__":
    _main(*sys.argv[1:])
