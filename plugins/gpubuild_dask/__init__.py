"""An executor on a cluster of Dask distributed."""

from __future__ import annotations

from importlib.util import find_spec
from typing import TYPE_CHECKING

from gpubuild.api import MissingError, hookimpl

if TYPE_CHECKING:
    from gpubuild.api.remote import Executor


@hookimpl
def gpubuild_executor(address: str) -> Executor | None:
    if not address.startswith(("tcp://", "tls://")):
        return None
    if find_spec("distributed") is None:
        help = "run `pip install 'gpubuild[dask]'`"
        raise MissingError("an executor on Dask needs the package distributed", help=help)
    from gpubuild_dask.executor import DaskExecutor

    return DaskExecutor(address)
