"""A real `cotally serve`, kept apart from the user's own folders, for tests to use and to break."""

import json
import os
import signal
import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property

import grpc
import psutil
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

import cotally
from cotally.v1.service_pb2_grpc import CotallyServiceStub
from cotally_server.arrays.cache import cache_folder

TOKEN = "a-token-that-only-tests-use"
READ_TOKEN = "another-that-may-only-read"
SERVE = (sys.executable, "-m", "cotally_server")

_HTTP, _READY = "http on ", "listening on "
_CHANNEL_OPTIONS = [("grpc.enable_http_proxy", 0), ("grpc.max_reconnect_backoff_ms", 200)]


def until(condition, seconds=90):
    """Waits for the condition to give something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return outcome


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def cores_in_use(processes, seconds=0.25):
    def used():
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    before = used()
    time.sleep(seconds)
    return (used() - before) / seconds


def resident(processes):
    return sum(process.memory_info().rss for process in processes)


def with_command(processes, text):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found += [process] * (text in " ".join(process.cmdline()))
    return found


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@contextmanager
def paused(processes):
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in filter(is_running, processes):
            process.resume()


def environment(home):
    """This one with another home and no settings of cotally, but the same compiled kernels."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("COTALLY_", "XDG_"))
    }
    return kept | {"HOME": str(home), "COTALLY_CACHE_DIR": str(cache_folder())}


class Server:
    """Its data, log and home are in `folder`. A variable that is None is left unset."""

    def __init__(self, folder, *options, workers=2, command=SERVE, **variables):
        self.folder, self.data_dir = folder, folder / "data"
        self.address = "127.0.0.1:0"
        self.process = None
        self._command, self._options, self._workers = command, options, workers
        self._variables = {
            "COTALLY_TOKEN": TOKEN,
            "COTALLY_READ_TOKEN": READ_TOKEN,
            "COTALLY_DATA_DIR": self.data_dir,
            "COTALLY_METRICS_LISTEN": "127.0.0.1:0",
            **variables,
        }
        self._open = ExitStack()

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.close()

    def start(self, workers=None):
        """Starting again keeps the address and the data, so that clients find their way back."""
        line = self._launch(workers or self._workers)
        assert line.startswith(_READY), self.log
        self.address = line.removeprefix(_READY).strip()
        return self

    def refusal(self):
        """What it says when it won't start."""
        started = self._launch(self._workers)
        assert not started, self.stop()
        assert self.process.wait() > 0
        assert "\nTraceback" not in f"\n{self.log}", self.log
        return self.log.rpartition("Error: ")[2]

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(90)

    def restart(self, number=signal.SIGTERM, workers=None):
        self.stop(number)
        self.start(workers)

    def close(self):
        self._open.close()
        if self.process and self.process.poll() is None:
            children = self.children()
            self.stop(signal.SIGKILL)
            kill(children)

    def connect(self, token=TOKEN, **options):
        return self._open.enter_context(cotally.connect(self.address, token, **options))

    def dataset(self, name="shop"):
        return self.client.dataset(name)

    @cached_property
    def client(self):
        return self.connect()

    @cached_property
    def channel(self):
        return self._open.enter_context(grpc.insecure_channel(self.address, _CHANNEL_OPTIONS))

    def call(self, method, request, token=TOKEN, timeout=90):
        """One attempt, with none of the client's checks or retries. A stream is not yet read."""
        rpc = getattr(CotallyServiceStub(self.channel), method)
        return rpc(request, metadata=bearer(token), timeout=timeout, wait_for_ready=True)

    def is_serving(self):
        reply = health_pb2_grpc.HealthStub(self.channel).Check(
            health_pb2.HealthCheckRequest(), timeout=90, wait_for_ready=True
        )
        return reply.status == reply.SERVING

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def workers(self):
        return with_command(self.children(), "--multiprocessing-fork")

    def processes(self):
        return [psutil.Process(self.process.pid), *self.workers()]

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def events(self, name):
        entries = (json.loads(line) for line in self.log.splitlines() if line.startswith("{"))
        return [entry for entry in entries if entry["event"] == name]

    def metrics_page(self):
        port = self.events("serving metrics")[-1]["port"]
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{port}/metrics") as page:
            return page.read().decode()

    def metric(self, name, **labels):
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.metrics_page())
            for sample in family.samples
            if sample.name == f"cotally_{name}" and labels.items() <= sample.labels.items()
        )

    def _launch(self, workers):
        """Returns the line that says that it is ready, which is empty if it ends first."""
        variables = {"COTALLY_LISTEN": self.address, "COTALLY_WORKERS": workers, **self._variables}
        variables = environment(self.folder) | variables
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [*self._command, *map(str, self._options)],
                env={name: str(value) for name, value in variables.items() if value is not None},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        line = self._open.enter_context(self.process.stdout).readline()
        if line.startswith(_HTTP):
            self.url, line = line.removeprefix(_HTTP).strip(), self.process.stdout.readline()
        return line


def bearer(token):
    return [("authorization", f"Bearer {token}")] if token else []


def reason(error):
    """The `ErrorReason` of a failed call, without its prefix. It is empty if gRPC failed it."""
    return dict(error.trailing_metadata()).get("cotally-reason", "").removeprefix("ERROR_REASON_")
