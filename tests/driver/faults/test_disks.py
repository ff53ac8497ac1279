"""Real small or read-only file systems, mounted where only the build sees them."""

import os
import random
import shlex
import shutil
import subprocess

import pytest

from support.faults import cache_of, files_in, outputs, write_library
from support.projects import GPUBUILD


@pytest.fixture(scope="module")
def mounting(tmp_path_factory):
    mount = ["unshare", "-rm", "mount", "-t", "tmpfs", "-", tmp_path_factory.mktemp("mount")]
    if not shutil.which("unshare") or subprocess.run(mount).returncode:
        pytest.skip("this machine allows no mount in a namespace")


def build_after(project, preparation, status, afterwards=":"):
    script = f"{preparation} || exit 99; {shlex.quote(str(GPUBUILD))} build; s=$?; {afterwards}"
    done = project.call("unshare", "-rm", "sh", "-c", f"{script}; exit $s", status=status)
    assert "Traceback" not in done.stderr
    return done


def test_a_full_cache_costs_one_warning(mounting, clean, unbuilt):
    cache = cache_of(unbuilt)
    size = sum(-(-file.stat().st_size // 4096) for file in files_in(cache)) + 6
    fill = f"cd ..; mv cache old; mkdir cache; mount -t tmpfs -o size={size * 4}k - cache"
    fill += " && cp -r old/* cache && cd project"
    done = build_after(unbuilt, fill, 0, "cp -r ../cache ../full")
    assert done.stderr.count("warning") == 1 and "No space left" in done.stderr
    assert outputs(unbuilt) == clean.outputs[1]
    unbuilt.env["GPUBUILD_CACHE_DIR"] = str(cache.with_name("full"))
    unbuilt.gpubuild("cache", "verify")
    clean.check(unbuilt)


def test_a_read_only_cache_serves_and_costs_one_warning(mounting, clean, unbuilt):
    done = build_after(unbuilt, "mount --bind -o ro ../cache ../cache", 0)
    assert done.stderr.count("warning") == 1 and "Read-only" in done.stderr
    assert "Compiling the runtime" not in done.stderr
    assert outputs(unbuilt) == clean.outputs[1]


def test_a_full_output_folder_keeps_all_of_the_last_artifact(mounting, clean, cached):
    write_library(cached, 2)
    cached.gpubuild("build")
    write_library(cached, 1)
    old = clean.outputs[2]
    size = (2 * sum(map(len, old.values())) - len(old["libk.so"]) // 2) // 1024
    fill = f"mv build old; mkdir build; mount -t tmpfs -o size={size}k - build && cp -a old/. build"
    done = build_after(cached, fill, 1, "cp -a build full")
    assert "libk.so: No space left" in done.stderr
    (cached / "full").rename(cached / "build")
    assert outputs(cached) == old
    clean.check(cached)


def test_a_full_temporary_folder_fails_the_build_and_spoils_nothing(mounting, clean, unbuilt):
    done = build_after(unbuilt, "mount -t tmpfs -o size=160k - ../tmp", 1)
    assert "No space left" in done.stderr
    clean.check(unbuilt)


def test_a_limit_on_the_size_of_files_fails_the_build_and_spoils_nothing(clean, unbuilt):
    done = unbuilt.call("sh", "-c", 'ulimit -f 32; exec "$0" build', GPUBUILD, status=1)
    assert "Traceback" not in done.stderr
    clean.check(unbuilt)


def cut(file, others, chance):
    os.truncate(file, chance.randrange(file.stat().st_size or 1))


def alter(file, others, chance):
    data = bytearray(file.read_bytes() or b" ")
    data[chance.randrange(len(data))] ^= 1
    file.write_bytes(data)


def swap(file, others, chance):
    other = chance.choice([other for other in others if other.is_file()])
    mine, theirs = file.read_bytes(), other.read_bytes()
    file.write_bytes(theirs)
    other.write_bytes(mine)


def delete(file, others, chance):
    file.unlink()


def make_pipe(file, others, chance):
    file.unlink()
    os.mkfifo(file)


@pytest.mark.parametrize(
    ("seed", "share", "harms"),
    [(1, 0.3, [delete]), (3, 0.4, [cut, alter, swap, delete, make_pipe])],
)
def test_the_output_is_the_same_whatever_the_cache_has_lost(clean, cached, seed, share, harms):
    chance, files = random.Random(seed), files_in(cache_of(cached))
    # A record would serve the whole build, so its largest output goes too.
    binary = next(file for file in files if file.read_bytes() == clean.outputs[1]["libk.so"])
    for file in dict.fromkeys([binary, *chance.sample(files, int(share * len(files)))]):
        chance.choice(harms)(file, files, chance)
    assert "Built" in clean.check(cached).stderr
