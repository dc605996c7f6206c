"""Starts the parts of the server in order, runs until told to stop, and drains."""

import gc
import logging
import os
import signal
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from cotally._wire.tokens import is_loopback
from cotally_server import machine
from cotally_server.arrays import cache
from cotally_server.errors import StartError, UnavailableError
from cotally_server.pool.local import LocalRunner
from cotally_server.pool.runner import Process, Runner
from cotally_server.pool.tuning import finish_starting
from cotally_server.precompile import precompile
from cotally_server.rpc.access import Access
from cotally_server.settings import Settings

if TYPE_CHECKING:
    from cotally_server.rpc.gateway import Gateway

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_PATROLS = 0.1
_SECONDS_TO_SEND_LAST_REPLIES = 1
_WORKER_CODE = "cotally_server.worker_code"


class _Server(Protocol):
    def set_serving(self, is_serving: bool) -> None: ...

    def stop(self, seconds: float) -> None: ...

    def join(self) -> None: ...


def run(settings: Settings) -> None:
    most_exposed = min(settings.listen, settings.http or settings.listen, key=is_loopback)
    access = Access.for_address(
        most_exposed,
        settings.token,
        settings.read_token,
        no_auth=settings.no_auth,
        tenants_file=settings.tenants_file,
        is_encrypted=bool(settings.tls_key_and_certificate) or settings.tls_elsewhere,
    )
    with ExitStack() as stack:
        runner = _runner(settings)
        stack.callback(runner.close)
        _compile_if_cold()
        # The workers load their kernels while this process loads its own.
        processes = [runner.spawn() for _ in range(settings.workers or runner.cores)]
        _serve(settings, access, runner, processes, stack)


def _runner(settings: Settings) -> Runner:
    if settings.ray is None:
        return LocalRunner(_WORKER_CODE)
    from cotally_server.pool.ray import RayRunner

    return RayRunner(settings.ray, _WORKER_CODE)


def _compile_if_cold() -> None:
    if cache.is_warm():
        return
    print("cotally is compiling its kernels. Only the first start does this.", file=sys.stderr)
    try:
        with cache.compiling():
            if not cache.is_warm():  # another start may have done it meanwhile
                precompile("cotally_server.rpc.server")
    except PermissionError as error:
        raise StartError(
            f"{error}. Set COTALLY_CACHE_DIR to a folder that can be written."
        ) from None


def _serve(
    settings: Settings, access: Access, runner: Runner, processes: list[Process], stack: ExitStack
) -> None:
    from cotally_server.dataset.budget import Budget
    from cotally_server.dataset.state import Resources
    from cotally_server.engine import Engine
    from cotally_server.memory_guard import MemoryGuard
    from cotally_server.pool.pool import Pool
    from cotally_server.pool.resident import note_idle_size
    from cotally_server.rpc.gateway import Gateway, Observer
    from cotally_server.rpc.service import Service
    from cotally_server.store.locations import open_store

    note_idle_size()
    pool = Pool(runner, processes)
    stack.callback(pool.close)
    folder = settings.data_dir or Path(
        stack.enter_context(tempfile.TemporaryDirectory(prefix="cotally-"))
    )
    store = open_store(settings.store, folder, durable=settings.data_dir is not None)
    stack.callback(store.close)
    budget = Budget(settings.memory_budget or runner.memory * 7 // 10)
    live_memory = budget.limit // 8 if settings.live_memory is None else settings.live_memory
    try:
        resources = Resources(store, pool, settings.limits, budget)
        engine = Engine(resources, live_memory, threads=min(pool.size, machine.cores()))
    except UnavailableError:
        raise StartError(
            "A worker ended while it was starting. The log above has the cause."
        ) from None
    stack.callback(engine.close)

    sweeper = _Sweeper()
    observers: list[Observer] = [_log_call, sweeper.observe]
    if settings.metrics_listen:
        from cotally_server.rpc.metrics import Metrics

        metrics = Metrics(engine)
        host, _, port = settings.metrics_listen.rpartition(":")
        metrics_port, stop_metrics = metrics.serve(host.strip("[]"), int(port))
        stack.callback(stop_metrics)
        observers.append(metrics.observe)
        log.info("serving metrics", extra={"port": metrics_port})

    def observe(method: str, code: str, seconds: float) -> None:
        for observer in observers:
            observer(method, code, seconds)

    stop = _stop_event(settings.exit_with_stdin)
    gateway = Gateway(Service(engine), access, settings.limits, budget, observe)
    stack.callback(MemoryGuard(pool, budget, gateway.shed).close)
    servers, address = _listen(settings, gateway, engine.patrol())
    finish_starting()
    log.info("started", extra={"address": address, "workers": pool.size, "data_dir": str(folder)})
    print(f"listening on {address}", flush=True)
    while not stop.wait(_SECONDS_BETWEEN_PATROLS):
        is_serving = engine.patrol()
        for server in servers:
            server.set_serving(is_serving)
        gateway.end_unread_streams()
        gateway.follow_tenants()
        sweeper.sweep()
    log.info("draining")
    engine.end_watches()
    _drain(servers, gateway, settings.drain_seconds)


def _listen(settings: Settings, gateway: "Gateway", is_serving: bool) -> tuple[list[_Server], str]:
    """Returns the servers, and gRPC's address."""
    from cotally_server.rpc.server import GrpcServer

    servers: list[_Server] = [grpc := GrpcServer(gateway)]
    grpc.set_serving(is_serving)
    address = grpc.start(settings.listen, settings.tls_key_and_certificate)
    if settings.http:
        from cotally_server.web.server import HttpServer

        servers.append(http := HttpServer(gateway, settings.http_origin))
        http.set_serving(is_serving)
        print(f"http on {http.start(settings.http, settings.tls_key_and_certificate)}")
    return servers, address


def _drain(servers: list[_Server], gateway: "Gateway", seconds: float) -> None:
    """Waits for the service's own calls. A health watch or an idle connection may never end."""
    deadline = time.monotonic() + seconds
    for server in servers:
        server.stop(seconds)
    while gateway.in_progress() and time.monotonic() < deadline:
        time.sleep(_SECONDS_BETWEEN_PATROLS / 10)
    for server in servers:
        server.stop(_SECONDS_TO_SEND_LAST_REPLIES)
    for server in servers:
        server.join()
    for call in gateway.in_progress():
        call.cancel.set()


class _Sweeper:
    """A failed call's exception is in a cycle that holds its request and its spooled files.

    An idle process never collects cycles by itself, so a disk that they filled would stay full.
    """

    def __init__(self) -> None:
        self._is_due = self._was_due = False

    def observe(self, method: str, code: str, seconds: float) -> None:
        if code not in ("OK", "UNAUTHENTICATED"):
            self._is_due = True

    def sweep(self) -> None:
        """A round late, when the call has surely ended."""
        if self._was_due:
            gc.collect()
        self._was_due, self._is_due = self._is_due, False


def _log_call(method: str, code: str, seconds: float) -> None:
    level = logging.DEBUG if code == "OK" else logging.INFO
    if log.isEnabledFor(level):
        log.log(level, "call", extra={"method": method, "code": code, "seconds": round(seconds, 6)})


def _stop_event(with_stdin: bool) -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # From a thread, since a handler that interrupts `stop.wait` must not wait for its lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())

    def wait_for_stdin_to_close() -> None:
        while os.read(sys.stdin.fileno(), 4096):
            pass
        stop.set()

    if with_stdin:
        threading.Thread(target=wait_for_stdin_to_close, daemon=True).start()
    return stop
