"""The process that a `JobRunner` starts: one project's plugins, and a forked worker for its jobs.

Its standard input is a socket, which brings the setup and then job after job.
"""

from __future__ import annotations

import contextlib
import json
import os
import pickle
import select
import shutil
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import gpubuild
from gpubuild.cache.limit import chosen_limit, keep_within_limit
from gpubuild.cache.states import stamps
from gpubuild.cache.store import Store
from gpubuild.execution.pool import Finished, Pool
from gpubuild.execution.reproducer import StepState
from gpubuild.execution.scratch import Scratch
from gpubuild.execution.signals import unwind_on_termination
from gpubuild.loading.catalog import Catalog
from gpubuild.loading.discovery import code_digest, core_files
from gpubuild.model.diagnostics import BuildError, Diagnostic
from gpubuild.planning.jobs import Job, encode
from gpubuild.planning.plan import Plan
from gpubuild.remote.messages import Reply, Setup, differences, fingerprints

_IDLE_SECONDS = 300


class _Refused(Exception):
    """Its arguments say how this machine differs."""


def main() -> None:
    unwind_on_termination()
    channel: Connection[Any, Any] = Connection(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with (
        Scratch() as folder,
        contextlib.suppress(EOFError, ConnectionError, KeyboardInterrupt),
    ):
        (code, setup), work = channel.recv(), channel.recv_bytes()
        try:
            _serve(channel, _load(code, setup, f"{folder}/files"), work, folder)
        except _Refused as refused:  # it ends, so that the next build sees any upgrade
            channel.send_bytes(encode(Reply(refused.args)))
    os._exit(0)


def _load(code: str, packed: bytes, mirror: str) -> Catalog:
    """The driver's files keep their whole paths, under `mirror`."""
    own = code_digest(core_files())
    if different := differences({"gpubuild": code}, {"gpubuild": own}):
        raise _Refused(*different, f"the worker's is version {gpubuild.__version__}")
    setup: Setup = pickle.loads(packed)
    root = Path(f"{mirror}{setup.request.root}")
    root.mkdir(parents=True)
    for name, data in setup.files.items():
        (path := Path(mirror + name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    try:
        document = replace(setup.request.document, root=root)
        catalog = Catalog(replace(setup.request, document=document))
        different = differences(setup.fingerprints, fingerprints(catalog))
    except BuildError as error:
        raise _Refused(f"on the worker, {error}") from None
    if different:
        raise _Refused(*different)
    return catalog


def _serve(channel: Connection[Any, Any], catalog: Catalog, work: bytes, folder: str) -> None:
    request, store = catalog.request, Store(f"{folder}/cache")
    plan = Plan(request, catalog, (), {})
    installed = catalog.installed
    try:
        limit = chosen_limit()
    except BuildError as error:
        raise _Refused(f"on the worker, {error}") from None
    with contextlib.closing(Pool(1, plan, store)) as pool:
        while True:
            job: Job = pickle.loads(work)
            own = catalog.optional_tools.fingerprints([s for p in job.phases for s in p.steps])
            if different := differences({k: v for k, v in job.tools.items() if k in own}, own):
                raise _Refused(*different)
            pool.start(job)
            while not (finished := pool.wait(_IDLE_SECONDS, or_for=[channel.fileno()])):
                if select.select([channel], [], [], 0)[0]:  # closed: nobody wants the result
                    return
            channel.send_bytes(encode(_reply(finished[0], store, f"{folder}/files")))
            keep_within_limit(store, limit)
            if not channel.poll(_IDLE_SECONDS):
                return
            work = channel.recv_bytes()
            loaded = installed | catalog.optional_tools.files
            if stamps(loaded) != loaded:
                return


def _reply(finished: Finished, store: Store, mirror: str) -> Reply:
    """A reproducer is of use only on the driver's machine, which writes it anew."""
    outcome, failure = finished.outcome, None
    reproducers = Path(store.home, "reproducers")
    diagnostics = list(outcome.diagnostics)
    for index, diagnostic in enumerate(diagnostics):
        if str(reproducers) in (diagnostic.help or ""):
            (folder,) = reproducers.iterdir()
            state = StepState(**json.loads((folder / "job.json").read_bytes())["failed"])
            for before in folder.glob("before.*"):
                state = state._replace(file=before.name, before=before.read_bytes())
            log = (folder / "log.txt").read_text(errors="replace").replace(mirror, "")
            failure = index, state, log
            notes = tuple(note for note in diagnostic.notes if str(folder) not in note)
            diagnostics[index] = replace(diagnostic, notes=notes, help=None)
    shutil.rmtree(reproducers, ignore_errors=True)
    outcome = outcome._replace(diagnostics=tuple(_unmirrored(d, mirror) for d in diagnostics))
    return Reply((), outcome, finished.output, failure)


def _unmirrored(diagnostic: Diagnostic, mirror: str) -> Diagnostic:
    at = diagnostic.position
    return replace(
        diagnostic,
        message=diagnostic.message.replace(mirror, ""),
        notes=tuple(note.replace(mirror, "") for note in diagnostic.notes),
        position=at and replace(at, path=at.path.removeprefix(mirror)),
    )


if __name__ == "__main__":
    main()
