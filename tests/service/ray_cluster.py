"""The one way to start a Ray cluster here: two nodes that can reach nothing but loopback.

A head node asks the cloud metadata addresses which provider it is on, unless its home holds
`ray_bootstrap_config.yaml`. So it gets such a home, and a network namespace with no way out.

Whatever uses the cluster must be in that namespace too. Run it with `isolated`, or from a shell:

    python -m tests.service.ray_cluster python my_script.py

and in it:

    with Cluster() as cluster, cluster.server(workers=2) as server:
        server.connect().dataset("shop")
"""

import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from unittest import mock

import psutil

from tests.service.servers import Server, environment, kill, paused, until, with_command

# With process ids of its own, nothing in the namespace outlives the command.
_UNSHARE = "unshare --map-root-user --net --pid --mount-proc --kill-child"
_ENTER = 'ip link set lo up && ISOLATED_FOR_RAY=1 "$@"; exit'
_VARIABLES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # a node then takes the loopback address
    "RAY_AUTH_MODE": "token",
    # A lost node is noticed in seconds.
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_health_check_period_ms": "500",
    "RAY_health_check_timeout_ms": "3000",
}


def isolated(*command):
    """The command line that runs a command in a namespace with only loopback."""
    return [*_UNSHARE.split(), "sh", "-c", _ENTER, "-", *command]


def is_isolated():
    interfaces = {name for name, state in psutil.net_if_stats().items() if state.isup}
    return os.environ.get("ISOLATED_FOR_RAY") == "1" and interfaces == {"lo"}


def obstacle():
    """Why no cluster can be started on this machine, or None."""
    if not find_spec("ray"):
        return 'Ray is not installed: pip install ".[ray]"'
    try:
        trial = subprocess.run(isolated("true"), capture_output=True, text=True)
    except FileNotFoundError:
        return "there is no unshare to make a network namespace with"
    return f"no network namespace can be made: {trial.stderr}" if trial.returncode else None


class Cluster:
    """While it is entered, this process has the cluster's home and variables."""

    def __init__(self, cpus_per_node=1):
        self.nodes = []  # the head first
        self._cpus = cpus_per_node

    def __enter__(self):
        if not is_isolated() or "ray" in sys.modules:  # Ray reads its variables as it is imported
            raise RuntimeError("A cluster starts only under `isolated`, before Ray is imported.")
        with ExitStack() as stack:
            # Not pytest's folder, whose path is too long for Ray's sockets.
            self._home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ray")))
            (self._home / "ray_bootstrap_config.yaml").write_text("{}")
            own = {"RAY_TMPDIR": str(self._home), "RAY_AUTH_TOKEN": secrets.token_hex(32)}
            variables = environment(self._home) | _VARIABLES | own
            stack.enter_context(mock.patch.dict(os.environ, variables, clear=True))
            from ray import cluster_utils

            self._cluster = cluster_utils.Cluster(shutdown_at_exit=False)
            stack.callback(lambda: [self.kill(node) for node in self.nodes[::-1]])
            self.add_node()
            self.add_node()
            self.address = self._cluster.address
            self._close = stack.pop_all().close
        return self

    def __exit__(self, *exception):
        self._close()

    def server(self, *options, **settings):
        """A `Server` with its workers here, not yet started."""
        folder = Path(tempfile.mkdtemp(dir=self._home))
        return Server(folder, "--ray", self.address, *options, HOME=self._home, **settings)

    def add_node(self, **variables):
        node = self._cluster.add_node(
            num_cpus=self._cpus,
            object_store_memory=2**29,
            include_dashboard=False,
            env_vars=variables,
        )
        self.nodes.append(node)
        return node

    def kill(self, node):
        """As if its machine had lost power."""
        self.nodes.remove(node)
        kill(_processes(node))
        node.kill_all_processes(check_alive=False, wait=True)
        if self._cluster.head_node in self.nodes:  # or the next server would put actors there
            table = self._cluster.global_state.node_table
            until(lambda: sum(each["Alive"] for each in table()) == len(self.nodes))

    def silenced(self, node):
        """A block in which its processes are stopped."""
        return paused(_processes(node))

    def actors(self, node):
        """The processes on a node that hold cotally's workers. Ray titles each by its class."""
        return with_command(_processes(node), "ray::_Host")


def _processes(node):
    roots = [psutil.Process(info.process.pid) for info in chain(*node.all_processes.values())]
    return [*roots, *(child for root in roots for child in root.children(recursive=True))]


if __name__ == "__main__":
    sys.exit(obstacle() or os.execvp("unshare", isolated(*sys.argv[1:])))
