"""`--scheduler`."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Annotated

from cyclopts import Parameter

from latentia.exceptions import InputError, LatentiaError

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
        from dask.distributed import Client, KilledWorker
        from distributed.client import ClosedClientError
        from distributed.comm import resolve_address
    except ImportError:
        raise InputError("--scheduler needs Dask: install latentia's extra `cluster`") from None
    from latentia._numerics.parallel import on_cluster

    try:
        resolve_address(address)  # a client that fails on a bad one hangs as it is collected
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
    logger = logging.getLogger("latentia")
    if not logger.isEnabledFor(logging.DEBUG):  # Dask logs a traceback for a lost connection
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    with client, on_cluster(client):
        if not client.nthreads():
            logger.warning("The scheduler at %s has no workers yet; waiting for one.", address)
        try:
            yield
        except (CancelledError, ClosedClientError, KilledWorker) as error:
            raise LatentiaError(f"the cluster at {address} lost the work: {error}") from None
