"""Runs workers as actors on a Ray cluster. cotally joins a cluster, and never starts one."""

import contextlib
import logging
import os
import socket
import threading
import time
import weakref
from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from typing import Any

import grpc

from cotally import __version__
from cotally_server.arrays import cache
from cotally_server.errors import StartError, is_out_of_files
from cotally_server.pool import lanes, pulse, ray_lanes
from cotally_server.pool.tuning import finish_starting, tune_process
from cotally_server.pool.worker import Worker

try:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
except ImportError:
    raise StartError('--ray needs the extra: pip install ".[ray]" in a clone of cotally.') from None

log = logging.getLogger(__name__)

_SECONDS_TO_CONNECT = 3
_SECONDS_FOR_RAY_TO_START_AN_ACTOR = 60
_SECONDS_TO_AVOID_A_SILENT_NODE = 60
_CALLS_AT_ONCE = 8

_is_working = ray.remote(num_cpus=0, max_retries=0)(pulse.is_working)


class RayRunner:
    def __init__(self, address: str, code: str) -> None:
        self._code = code
        _check_reachable(address)
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except Exception as error:
            raise StartError(
                f"Can't join the Ray cluster at {address}. The server must run on one of its "
                f"nodes, with the same versions of Ray and Python. Ray says: {error}"
            ) from error
        resources = ray.cluster_resources()
        self.cores, self.memory = max(int(resources.get("CPU", 1)), 1), int(resources["memory"])
        # An actor reserves no CPU, so that the survivors can take a lost node's shards. Ray must
        # not restart one, since it would come back empty. It always ends with its owner.
        self._actors = ray.remote(num_cpus=0, max_restarts=0, max_concurrency=_CALLS_AT_ONCE)(_Host)
        self._placed: Counter[str] = Counter()  # actors, by node
        self._avoided_until: dict[str, float] = {}

    def spawn(self) -> "RayProcess":
        node = self._emptiest_node()
        self._placed[node] += 1
        # Ray follows no softer strategy for an actor without a CPU. If the node turns out to be
        # lost, the actor fails, and is replaced like any other.
        there = {"scheduling_strategy": NodeAffinitySchedulingStrategy(node, soft=False)}
        actor = self._actors.options(**there).remote(__version__)

        def on_stop(was_silent: bool) -> None:
            self._placed.subtract([node])
            if was_silent:  # Ray takes longer to notice that a whole node is
                self._avoided_until[node] = time.monotonic() + _SECONDS_TO_AVOID_A_SILENT_NODE

        its_pulse = _Pulse(actor, _is_working.options(**there))
        return RayProcess(actor, node, self._code, its_pulse, on_stop)

    def close(self) -> None:
        ray.shutdown()

    def _emptiest_node(self) -> str:
        """The one that would have the most cores for each of its actors."""
        cores: dict[str, float] = {
            node["NodeID"]: node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"]
        }
        now = time.monotonic()
        heard = [node for node in cores if cores[node] and self._avoided_until.get(node, 0) < now]
        return max(heard or cores, key=lambda node: cores[node] / (self._placed[node] + 1))


class _Pulse:
    """Asks an actor for its pulse. If it doesn't answer, a task on its node sees if it works."""

    def __init__(self, actor: Any, is_working: Any) -> None:
        self._actor, self._is_working = actor, is_working
        self._signs, self._pid = 0, None
        self._asked, self._answer = time.monotonic(), actor.pulse.remote().future()
        self._look: Future[bool] | None = None

    @property
    def is_overdue(self) -> bool:
        return pulse.is_overdue(self._asked)

    def signs_of_life(self) -> int:
        waited = time.monotonic() - self._asked
        if self._answer.done():
            if waited > pulse.SECONDS_BETWEEN_PULSES and not self._answer.exception():
                self._signs, self._pid = self._signs + 1, self._answer.result()
                self._asked, self._answer = time.monotonic(), self._actor.pulse.remote().future()
        elif self._pid is None:
            self._signs += waited < _SECONDS_FOR_RAY_TO_START_AN_ACTOR
        elif self.is_overdue and (not self._look or self._look.done()):
            self._signs += bool(self._look and not self._look.exception() and self._look.result())
            self._look = self._is_working.remote(self._pid).future()
        return self._signs


class RayProcess:
    def __init__(
        self, actor: Any, node: str, code: str, pulse: _Pulse, on_stop: Callable[[bool], None]
    ) -> None:
        self._actor, self.machine, self._pulse, self._on_stop = actor, node, pulse, on_stop
        self._killed: Future[None] = Future()
        self._lock = threading.Lock()
        self._connections: weakref.WeakSet[socket.socket] = weakref.WeakSet()
        self._life = actor.live.remote(code).future()
        self._life.add_done_callback(self._on_end)

    def connect(self, background: bool) -> socket.socket:
        def deliver(invitation: ray_lanes.Invitation) -> None:
            opened = self._actor.open_lane.remote(invitation, background).future()
            for first in wait([opened, self._life, self._killed], None, FIRST_COMPLETED).done:
                (self._life if self._life.done() else first).result()

        try:
            connection = ray_lanes.invite(ray.util.get_node_ip_address(), deliver)
        except (ray.exceptions.RayError, OSError) as error:
            if is_out_of_files(error):
                raise
            if self.is_alive():
                _log_failure(error)
            raise ConnectionError from error
        with self._lock:
            self._connections.add(connection)
        if not self.is_alive():
            self._hang_up()
        return connection

    def cancel(self, call: int) -> None:
        self._actor.cancel.remote(call)

    def is_alive(self) -> bool:
        return not (self._life.done() or self._killed.done())

    def signs_of_life(self) -> object:
        return self._pulse.signs_of_life()

    def kill(self) -> None:
        """Cuts it off. Ray, which may be slow to answer, hears of it in `stop`."""
        with contextlib.suppress(InvalidStateError):
            self._killed.set_exception(ConnectionError("The actor was given up on."))
        self._hang_up()

    def stop(self) -> None:
        self._on_stop(self._pulse.is_overdue)
        self.kill()
        with contextlib.suppress(ray.exceptions.RayError):
            ray.kill(self._actor)

    def _on_end(self, life: "Future[None]") -> None:
        if not self._killed.done():
            _log_failure(life.exception())
        self._hang_up()

    def _hang_up(self) -> None:
        """A node that loses power closes no connection, so calls would wait for it for ever."""
        with self._lock:
            for connection in self._connections:
                with contextlib.suppress(OSError):
                    # SSLSocket's own method would drop its TLS state under a reader.
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)


class _Host:
    """The actor."""

    def __init__(self, version: str) -> None:
        if version != __version__:
            raise StartError(f"The server is cotally {version}, but a node has {__version__}.")
        self._worker: Future[Worker] = Future()

    def pulse(self) -> int:
        return os.getpid()

    def open_lane(self, invitation: ray_lanes.Invitation, background: bool) -> None:
        lanes.serve(self._worker.result().serve, ray_lanes.call_back(invitation), background)

    def cancel(self, call: int) -> None:
        self._worker.result().cancel(call)

    def live(self, code: str) -> None:
        """Never returns, so the call ends exactly when the actor does.

        The kernels load here, since an actor gives no pulse until it has been made.
        """
        tune_process()
        with contextlib.nullcontext() if cache.is_warm() else cache.compiling():
            self._worker.set_result(Worker(code))
        finish_starting()
        threading.Event().wait()


def _log_failure(error: BaseException | None) -> None:
    """Its text is fit for the log, since a worker knows no names."""
    log.warning("a Ray actor failed", extra={"cause": str(error)})


def _check_reachable(address: str) -> None:
    """Ray itself would try for minutes, and would start a cluster if it were given "local"."""
    host, _, port = address.rpartition(":")
    if not (host and port.isdigit()) or "://" in host:
        raise StartError(f"--ray takes the HOST:PORT of a running cluster's head, not {address!r}.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _SECONDS_TO_CONNECT).close()
    except (OSError, OverflowError) as error:
        raise StartError(f"There is no Ray cluster at {address}: {error}.") from None
    if ray_lanes.uses_tls():
        return
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        try:
            grpc.channel_ready_future(channel).result(_SECONDS_TO_CONNECT)
        except grpc.FutureTimeoutError:
            raise StartError(
                f"There is no Ray cluster at {address}: something else has that port. Give the "
                "head's own port, which is usually 6379."
            ) from None
