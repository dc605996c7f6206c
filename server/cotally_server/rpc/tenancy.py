"""Confines a tenant's call to its own datasets, so that the handlers need not know of tenants."""

from typing import Any

from google.protobuf.message import Message

from cotally.v1 import service_pb2 as pb
from cotally_server import errors
from cotally_server.rpc import decode
from cotally_server.tenants import Tenant, digest


def datasets_of(request: Any) -> list[str]:
    """Its own, and those of the requests inside it, as in a watch."""
    fields = request.DESCRIPTOR.fields_by_name
    if "dataset" in fields:
        return [request.dataset]
    inner = (value for _, value in request.ListFields() if isinstance(value, Message))
    return [name for each in inner for name in datasets_of(each)]


def refusal(tenant: Tenant, datasets: list[str]) -> errors.ServiceError | None:
    """It is the same whether or not there is such a dataset. An empty name is refused later."""
    for name in datasets:
        if name and not tenant.has(name):
            return errors.ForbiddenError(
                f"This token doesn't open the dataset {errors.quoted(name)}. It opens those named "
                f"{' or '.join(map(errors.quoted, tenant.datasets))}."
            )
    return None


def make_ids_private(tenant: Tenant, request: Any) -> None:
    """Or a tenant could meet another's reply, or commit another's staged parts."""
    for field in ("request_id", "load_id"):
        if given := getattr(request, field, ""):
            setattr(request, field, digest(f"{tenant.name} {decode.key(given, field)}"))


def visible_part(tenant: Tenant, reply: Any) -> Any:
    if isinstance(reply, pb.ListDatasetsResponse):
        return pb.ListDatasetsResponse(datasets=(d for d in reply.datasets if tenant.has(d.name)))
    return reply


def discreet(error: errors.ServiceError) -> errors.ServiceError:
    """Without what tells of the others' data, and without a private id."""
    if isinstance(error, errors.RequestIdReusedError):
        return type(error)(
            "The request_id was used for a write with other content. Give each write its own."
        )
    if "(memory_budget)" in str(error):
        is_brief = isinstance(error, errors.OverloadedError)
        way_out = "Try again." if is_brief else "Ask for less, or tell its operator."
        return type(error)(f"The server has no room for this call (memory_budget). {way_out}")
    if "(max_datasets)" in str(error):
        return type(error)("The server takes no more datasets (max_datasets). Drop one.")
    return error
