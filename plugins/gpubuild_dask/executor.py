"""The build's side: each job is one Dask task, on the worker that gpubuild has chosen."""

from __future__ import annotations

import operator
import pkgutil
import socket
import threading
import time
import uuid
from concurrent.futures import CancelledError
from urllib.parse import urlsplit

from dask.task_spec import Task
from distributed import Client, KilledWorker

from gpubuild.api import MissingError, UsageError
from gpubuild.api.remote import WorkerLost

_POLL_SECONDS = 0.5
_CONNECT_SECONDS = 3600  # gpubuild decides how long to wait


class DaskExecutor:
    def __init__(self, address: str) -> None:
        try:
            parts = urlsplit(address)
            host, port = parts.hostname, parts.port
        except ValueError:
            host = port = None
        if not host or not port or "@" in address:
            help = "write it as `dask scheduler` prints it: tcp://HOST:PORT"
            raise UsageError("the address of the Dask scheduler is not valid", help=help)
        self._address, self._host_and_port = address, (host, port)
        self._client: Client | None = None
        self._lock = threading.Lock()
        self._workers: dict[str, int] = {}

    def workers(self) -> dict[str, int]:
        timeout = 1
        while True:
            try:
                self._workers = self._connected().nthreads(callback_timeout=timeout)
            except OSError:  # a timeout too: Dask would wait for a dead scheduler to come back
                time.sleep(_POLL_SECONDS)
                timeout *= 2
            else:
                return self._workers

    def run(self, worker: str, job: bytes) -> bytes:
        # Named and not pickled: the scheduler needs no gpubuild, and a worker with none says so.
        function = Task("perform", pkgutil.resolve_name, "gpubuild_dask.task:perform")
        key = f"gpubuild-{uuid.uuid4().hex}"
        future = self._connected().submit(operator.call, function, job, key=key, workers=[worker])
        done, timeout = threading.Event(), 5
        future.add_done_callback(lambda _: done.set())
        try:
            # Dask keeps a task for a worker that has gone, in case it comes back.
            while worker in self._workers:
                if done.wait(_POLL_SECONDS):
                    try:
                        result: bytes = future.result(timeout)
                    except TimeoutError:  # a large result, or one that has gone with its worker
                        timeout *= 2
                        continue
                    return result
        except (KilledWorker, CancelledError, OSError):
            self._connected()  # it may be the scheduler that has gone
        finally:
            future.release()
        raise WorkerLost

    def _connected(self) -> Client:
        with self._lock:
            if self._client is None:
                try:
                    # Dask would try again in silence, and never say why it cannot connect.
                    socket.create_connection(self._host_and_port).close()
                    self._client = Client(
                        self._address, timeout=_CONNECT_SECONDS, set_as_default=False
                    )
                except OSError as error:
                    raise MissingError(error.strerror or str(error)) from None
            if self._client.status != "running":
                raise MissingError("the scheduler has gone")
            return self._client
