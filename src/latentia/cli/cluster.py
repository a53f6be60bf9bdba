"""`--scheduler`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from cyclopts import Parameter

from latentia.exceptions import InputError

Scheduler = Annotated[
    str | None, Parameter(help="The address of a Dask scheduler, whose workers share the work.")
]
_PATIENCE = 10  # seconds


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Run the block's parallel work on that scheduler's cluster, if one is named."""
    if address is None:
        yield
        return
    try:
        from dask.distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: install latentia's extra `cluster`") from None
    from latentia._numerics.parallel import on_cluster

    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
    with client, on_cluster(client):
        yield
