"""The two hooks, as a third party would answer them."""

import os
import pickle
import sys

import pytest

from gpubuild.api import MissingError
from gpubuild.api.remote import JobRunner
from gpubuild.planning.jobs import decode
from gpubuild.remote.messages import Reply
from gpubuild.toolchain.cc import cc_tool
from support.remote import Build

PLUGIN = """
import os, sys, time
from pathlib import Path
from gpubuild.api import hookimpl
from gpubuild.api.remote import JobRunner, WorkerLost

class Folder:
    def get(self, key):
        return Path("shared", key).read_bytes() if Path("shared", key).exists() else None

    def put(self, key, data):
        Path("shared", key).write_bytes(data)

class Here:
    def __init__(self, mood):
        self.mood, self.runner = mood, JobRunner()

    def workers(self):
        time.sleep(300 * (self.mood == "mute"))
        return {} if self.mood == "empty" else {"neighbour": 2}

    def run(self, worker, job):
        if self.mood == "doomed":
            raise WorkerLost
        if self.mood == "old":
            os.environ["PYTHONPATH"] = os.environ["PYTHONPATH"].removesuffix("new") + "old"
        return self.runner.run(job)

@hookimpl
def gpubuild_shared_cache(address):
    return Folder() if address == "folder://" else None

@hookimpl
def gpubuild_executor(address):
    return Here(address.removeprefix("here://")) if address.startswith("here://") else None
"""
STEP = """
from gpubuild.api import hookimpl

@hookimpl
def gpubuild_transform(steps):
    steps.add("nothing", lambda source: None)
"""


@pytest.fixture
def hooked(project):
    project.write("ours.py", PLUGIN)
    project.plugins = ["ours.py"]
    return project


def test_a_plugin_can_answer_both_and_changes_no_key(hooked):
    (hooked / "shared").mkdir()
    cache = {"GPUBUILD_SHARED_CACHE": "folder://", "GPUBUILD_SHARED_CACHE_TIMEOUT": "100"}
    env = cache | {"GPUBUILD_SHARED_CACHE_WRITE": "1", "GPUBUILD_EXECUTOR": "here://"}
    first = Build(hooked, env)
    assert set(first.ran.values()) == {"neighbour"} and not first.messages
    second = Build(hooked, cache)
    assert second.output == first.output and not second.ran


@pytest.mark.parametrize(
    ("address", "status", "said"),
    [
        ("here://mute", 3, "has not answered in 1 s"),
        ("here://empty", 3, "has had no worker for 1 s"),
        ("here://doomed", 3, "has lost 3 workers that were to outline a.mlir"),
        ("what://me:pa55@", 2, "no plugin knows the kind of address in $GPUBUILD_EXECUTOR"),
    ],
)
def test_an_executor_that_cannot_serve_is_an_error(hooked, address, status, said):
    env = {"GPUBUILD_EXECUTOR": address, "GPUBUILD_EXECUTOR_TIMEOUT": "1" if " 1 " in said else ""}
    build = Build(hooked, env, status=status)
    assert said in build.messages[-1] and not build.ran and "pa55" not in build.printed


def test_a_worker_with_another_version_of_a_plugin_is_refused(hooked):
    for folder in ("new", "old"):
        hooked.write(f"{folder}/extra.py", STEP + f"# {folder}")
        hooked.write(f"{folder}/extra-1.dist-info/METADATA", "Name: extra\nVersion: 1\n")
        points = "[gpubuild.plugins]\nextra = extra\n"
        hooked.write(f"{folder}/extra-1.dist-info/entry_points.txt", points)
    hooked.plugins.append("extra")
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(hooked / "new")]))
    env = {"GPUBUILD_EXECUTOR": "here://old", "PYTHONPATH": path}
    (error,) = Build(hooked, env, status=3).diagnostics
    assert "no worker with this machine's tools and plugins" in error["message"]
    assert error["notes"][0].startswith("neighbour: the plugin extra has the digest")


def test_a_worker_with_another_gpubuild_reads_nothing_more():
    reply = JobRunner().run(pickle.dumps((("0" * 64, b"from the future"), b"likewise")))
    assert decode(reply, Reply).refusal[0].startswith("gpubuild has the digest")


def test_a_build_with_no_address_imports_none_of_it(project):
    printed = Build(project, {"PYTHONPROFILEIMPORTTIME": "1"}).printed
    assert "gpubuild.engine.scheduler" in printed
    assert not [name for name in (".remote", "dask", "http_cache", "urllib3") if name in printed]


@pytest.mark.parametrize(
    ("module", "package", "hook", "address", "extra"),
    [
        ("gpubuild_dask", "distributed", "gpubuild_executor", "tcp://", "dask"),
        ("gpubuild_http_cache", "urllib3", "gpubuild_shared_cache", "http://", "http-cache"),
    ],
)
def test_a_missing_extra_says_what_to_install(monkeypatch, module, package, hook, address, extra):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(MissingError) as raised:
        getattr(__import__(module), hook)(address)
    assert f"gpubuild[{extra}]" in raised.value.diagnostic.help


def test_keys_differ_by_architecture_and_c_library(monkeypatch):
    versions = [cc_tool().version]
    monkeypatch.setattr(os, "confstr", lambda _: "glibc 1.0")
    versions.append(cc_tool().version)
    other = os.uname_result((*os.uname()[:4], "vax"))
    monkeypatch.setattr(os, "uname", lambda: other)
    assert len({*versions, cc_tool().version}) == 3


def test_what_a_plugin_made_while_it_was_edited_is_not_shared(hooked):
    (hooked / "shared").mkdir()
    hooked.write("edited.py", STEP.replace("None", "open(__file__, 'a').write('#') and None"))
    hooked.plugins.append("edited.py")
    env = {"GPUBUILD_SHARED_CACHE": "folder://", "GPUBUILD_SHARED_CACHE_WRITE": "1"}
    assert "changed during the build" in Build(hooked, env).messages[-1]
    assert not list((hooked / "shared").iterdir())
