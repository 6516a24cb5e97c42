"""Naming a Dask scheduler. visword connects to one, and never starts one."""

from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from visword.errors import ClusterError, OptionError, require

if TYPE_CHECKING:
    from distributed import Client, Security

type Scheduler = str | Client

DEADLINE_SECONDS = 20.0


def connect(address: str, deadline: float = DEADLINE_SECONDS) -> Client:
    """A Dask client, to pass as an `executor`. TLS follows Dask's own configuration."""
    address, security = contact(address)
    client = require("distributed", "cluster").Client
    try:
        return client(address, security=security, timeout=deadline, set_as_default=False)
    except (OSError, RuntimeError) as error:
        raise ClusterError(unreachable(address, error)) from error


def contact(scheduler: Scheduler) -> tuple[str, Security]:
    """The scheduler's full address, and the credentials for it and its workers."""
    distributed = require("distributed", "cluster")
    if isinstance(scheduler, distributed.Client):
        if scheduler.scheduler is None:
            raise ClusterError("the Dask client is closed")
        return _checked(scheduler.scheduler.address, "tcp"), scheduler.security
    try:
        security = distributed.Security()
        address = _checked(scheduler, "tls" if security.require_encryption else "tcp")
        context = security.get_connection_args("client")["ssl_context"]
    except OSError as error:
        raise ClusterError(f"cannot load the TLS files of Dask's configuration: {error}") from error
    if address.startswith("tls:") and context is None:
        raise ClusterError(f"{address} needs certificates, set in Dask's distributed.comm.tls")
    return address, security


def unreachable(address: str, error: BaseException) -> str:
    return f"cannot reach the scheduler at {address}: {cause(error)}"


def cause(error: BaseException) -> str:
    while error.__cause__ and str(error.__cause__):
        error = error.__cause__
    return str(error) or "it does not answer"


def _checked(address: object, scheme: str) -> str:
    """Given no host, Dask would start a cluster of its own that listens on every interface."""
    if isinstance(address, str):
        full = address if "://" in address else f"{scheme}://{address}"
        try:
            parts = urlsplit(full)
            if parts.scheme in ("tcp", "tls") and parts.hostname and parts.port:
                return f"{parts.scheme}://{parts.netloc}"
        except ValueError:
            pass
    raise OptionError(
        f"a scheduler is named as tcp://HOST:PORT or tls://HOST:PORT, not {address!r}"
    )
