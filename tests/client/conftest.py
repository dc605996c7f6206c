"""A server that follows a script, for the failures that a real one can't be made to have on cue."""

import socket
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pytest

import cotally
from cotally.v1 import service_pb2, service_pb2_grpc


class Script:
    """Each call of a method takes the next step in `steps[method]`, and the last step repeats.

    A step is a reply, the name of an ErrorReason, or a function of the call's context. For a
    stream it is a list of those.
    """

    def __init__(self):
        self.steps, self.requests, self.metadata = {}, defaultdict(list), None

    def __getattr__(self, method):
        def take(request, context):
            self.metadata = dict(context.invocation_metadata())
            self.requests[method].append(request)
            steps = self.steps[method]
            return steps.pop(0) if len(steps) > 1 else steps[0]

        def perform(step, context):
            if isinstance(step, str):
                context.set_trailing_metadata([("cotally-reason", f"ERROR_REASON_{step}")])
                context.abort(grpc.StatusCode.ABORTED, f"scripted {step}.")
            return step(context) if callable(step) else step

        service = service_pb2.DESCRIPTOR.services_by_name["CotallyService"]
        if service.methods_by_name[method].server_streaming:
            return lambda request, context: (perform(s, context) for s in take(request, context))
        return lambda request, context: perform(take(request, context), context)


@contextmanager
def serving(script, address):
    server = grpc.server(ThreadPoolExecutor(4))
    service_pb2_grpc.add_CotallyServiceServicer_to_server(script, server)
    script.address = f"{address.rpartition(':')[0]}:{server.add_insecure_port(address)}"
    server.start()
    yield script
    server.stop(None).wait()


@pytest.fixture
def script():
    with serving(Script(), "127.0.0.1:0") as script:
        yield script


@pytest.fixture
def dead_address():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def scripted(script):
    with cotally.connect(script.address, "token") as client:
        yield client.dataset("shop")
