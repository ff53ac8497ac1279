import json
import shutil
import signal
import socket

import pytest

from support.programs import library, setter
from support.projects import Project
from support.remote import NO_PROXIES, Build, free_ports, start_build

CACHE = "GPUBUILD_SHARED_CACHE"


def settings(nginx, path, *, write=False):
    found = {CACHE: f"{nginx.url}/{path}", f"{CACHE}_TOKEN": nginx.token, f"{CACHE}_TIMEOUT": "100"}
    return NO_PROXIES | found | {f"{CACHE}_WRITE": str(int(write))}


@pytest.fixture(scope="module")
def plain(nginx, tmp_path_factory):
    """The output of a build that has filled /private/seed."""
    env = settings(nginx, "private/seed", write=True)
    build = Build(Project(tmp_path_factory.mktemp("seed")), env)
    assert not build.messages
    return build.output


def test_another_installation_folder_and_cache_runs_no_job(nginx, installation, tmp_path):
    first, second = Project(tmp_path / "first"), Project(tmp_path / "some where/else")
    for project in (first, second):
        library(project, targets='["sm_80", "cpu"]')
        project.write("src/a.mlir", "".join(map(setter, "abcdef")))
        project.write("src/z.mlir", setter("z"))
    # The same wheel, in another folder.
    elsewhere = tmp_path / "site"
    shutil.copytree(installation.site, elsewhere)
    first.env, first.command = installation.env, installation.bin / "gpubuild"
    second.env, second.command = {**first.env, "PYTHONPATH": str(elsewhere)}, first.command

    first.gpubuild("build", "--profile=debug")
    first.gpubuild("build", "--profile=debug", env=settings(nginx, "private/whole", write=True))
    nginx.requests()
    env = settings(nginx, "private/whole") | {"GPUBUILD_CACHE_DIR": str(tmp_path / "cache")}
    said = second.gpubuild("build", "--profile=debug", "-v", env=env).stderr
    assert "Running" not in said and "warning" not in said
    assert f"Fetched link libk.so from {nginx.url}\n" in said
    for name in ("libk.so", "k.h", "k.py"):
        assert (second / "build/debug" / name).read_bytes() == (
            first / "build/debug" / name
        ).read_bytes()
    requests = nginx.requests()
    assert {(line[1], line[3]) for line in requests} == {("GET", "200")}
    assert len(requests) <= 2 * (3 * 2 + 4)
    kept = (path.read_bytes() for path in (tmp_path / "cache").rglob("*") if path.is_file())
    assert not any(nginx.token.encode() in data for data in kept)


def test_another_compiler_shares_nothing_and_a_reader_writes_nothing(nginx, plain, project):
    nginx.requests()
    build = Build(project, settings(nginx, "private/seed") | {"CC": "cc -DOTHER"})
    assert len(build.ran) == 3 and not build.messages
    assert {(line[1], line[3]) for line in nginx.requests()} == {("GET", "404")}


def test_damage_costs_one_warning_and_a_writer_repairs_it(nginx, plain, project):
    shutil.copytree(nginx.files / "private/seed", folder := nginx.files / "private/mixed")
    # Each entry is sound, but is another key's.
    entries = sorted((folder / "ac").iterdir())
    contents = [entry.read_bytes() for entry in entries]
    for entry, content in zip(entries, contents[1:] + contents[:1], strict=True):
        entry.write_bytes(content)
    build = Build(project, settings(nginx, "private/mixed", write=True))
    assert build.output == plain and len(build.ran) == 3
    assert len(build.messages) == 1 and "damaged entries" in build.messages[0]
    build = Build(project, settings(nginx, "private/mixed"))
    assert build.output == plain and not build.ran and not build.messages


def test_a_dead_server_costs_one_warning_that_has_no_password(plain, project):
    place = f"127.0.0.1:{free_ports(1)[0]}"
    env = {CACHE: f"http://me:pa55@{place}/pa55", f"{CACHE}_WRITE": "1", f"{CACHE}_TIMEOUT": "100"}
    build = Build(project, env, "-v")
    assert build.output == plain and "pa55" not in build.printed
    assert build.messages == [
        f"going on without the shared cache at http://{place}: "
        "the connection failed (Connection refused)"
    ]


def test_a_silent_server_costs_one_warning(plain, project):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        build = Build(project, {CACHE: address, f"{CACHE}_TIMEOUT": "0.5"})
    assert build.output == plain
    assert len(build.messages) == 1 and "has waited 0.5 s" in build.messages[0]


def test_lookups_are_side_by_side_and_ctrl_c_ends_them(project):
    others = [project.write(f"{name}.mlir", setter(name)) for name in "bcd"]
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(100)
        env = {CACHE: f"http://127.0.0.1:{silent.getsockname()[1]}", f"{CACHE}_TIMEOUT": "200"}
        with start_build(project, env, *others) as driver:
            try:
                waiting = [silent.accept()[0] for _ in range(4)]
            finally:
                driver.send_signal(signal.SIGINT)
            assert json.loads(driver.stdout.readlines()[-1])["status"] == 130
    for connection in waiting:
        with connection:
            connection.settimeout(10)
            while connection.recv(4096):  # it closes, so no process is left
                pass
