"""Servers on loopback, and builds that use them."""

import itertools
import json
import os
import socket
import subprocess
from contextlib import contextmanager

from support.programs import setter
from support.projects import GPUBUILD

# A proxy of the machine's must not carry the tests' requests.
NO_PROXIES = {
    spell(f"{name}_proxy"): ""
    for name in ("http", "https", "all", "no")
    for spell in (str.lower, str.upper)
}


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [one.getsockname()[1] for one in sockets]
    for one in sockets:
        one.close()
    return ports


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(command, log, env=None):
    with open(log, "wb") as file:
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=log.parent,
            env=os.environ | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


class Build:
    """`gpubuild compile` of one kernel to PTX, the cheapest build, as on a new machine."""

    ARGUMENTS = ("compile", "a.mlir", "-o", "a.ptx", "--target=sm_80", "--message-format=json")

    def __init__(self, project, env, *flags, status=0):
        done = project.gpubuild(*self.ARGUMENTS, *flags, env=prepare(project, env), status=status)
        self.printed = done.stdout + done.stderr
        events = [json.loads(line) for line in done.stdout.splitlines()]
        self.diagnostics = [event for event in events if event["event"] == "diagnostic"]
        self.messages = [event["message"] for event in self.diagnostics]
        jobs = [event for event in events if event["event"] == "job-finished"]
        self.ran = {job["job"]: job["where"] for job in jobs if job["status"] != "cached"}
        self.output = None if status else (project / "a.ptx").read_bytes()


def prepare(project, env):
    project.write("a.mlir", setter("a", 7))
    (project / "a.ptx").unlink(missing_ok=True)
    cache = next(f for n in itertools.count() if not (f := project / f"cache-{n}").exists())
    cache.mkdir()
    return {"GPUBUILD_CACHE_DIR": str(cache), **NO_PROXIES, **env}


def start_build(project, env, *flags):
    plugins = f"--set=project.plugins={json.dumps(project.plugins)}"
    return subprocess.Popen(
        [GPUBUILD, *Build.ARGUMENTS, *flags, plugins],
        cwd=project.root,
        env=os.environ | prepare(project, env),
        stdout=subprocess.PIPE,
        text=True,
    )
