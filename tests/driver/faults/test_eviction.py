"""`gpubuild cache`, and the size limit."""

import json
import os
import time

import pytest

from gpubuild.cache.entries import list_entries
from gpubuild.cache.eviction import prune
from gpubuild.cache.limit import keep_within_limit, parse_size
from gpubuild.cache.store import BLOCK, Store, digest
from support.faults import cache_of, files_in, write_library


def ask(project, *arguments, status=0):
    done = project.gpubuild("cache", *arguments, "--message-format=json", status=status)
    return json.loads(done.stdout.splitlines()[-2])


def age(folder, days):
    for file in files_in(folder):
        os.utime(file, (time.time(), file.stat().st_mtime - days * 86400))


def test_stats_verify_and_prune_agree(clean, cached):
    cache = cache_of(cached)
    entries = list(cache.glob("v1/*/*/*"))
    stats = ask(cached, "stats")
    assert (stats["files"], stats["limit"], stats["folder"]) == (len(entries), 5 << 30, str(cache))
    assert 0 <= stats["size"] - sum(f.stat().st_size for f in entries) <= BLOCK * len(entries)
    assert (cache / "CACHEDIR.TAG").read_text().startswith("Signature: 8a477f597d28d172789f0688")
    assert "all are sound" in cached.gpubuild("cache", "verify").stdout

    blob, key = (min(cache.glob(f"v1/{kind}/*/*")) for kind in ("blobs", "keys"))
    blob.write_bytes(blob.read_bytes()[:-1])
    key.write_bytes(b"x" + key.read_bytes()[1:])
    assert ask(cached, "verify", status=1)["damaged"] == 2
    assert ask(cached, "verify")["damaged"] == 0

    assert ask(cached, "prune")["removed"] == 0
    half = ask(cached, "prune", f"--limit={stats['size'] // 2}")
    assert 0 < half["size"] == ask(cached, "stats")["size"] <= stats["size"] // 2
    assert ask(cached, "prune", "--limit=0")["removed"] == half["files"]
    assert not list(cache.glob("v1/*/*/*"))


def test_a_cache_that_does_not_exist_is_empty_and_stays_away(project):
    project.env["GPUBUILD_CACHE_DIR"] = "nowhere"
    for action in ("stats", "prune", "verify"):
        assert ask(project, action)["files"] == 0
    assert not (project / "nowhere").exists()
    wrong = {"GPUBUILD_CACHE_LIMIT": "lots"}
    assert "not a size" in project.gpubuild("cache", "stats", status=2, env=wrong).stderr


@pytest.mark.parametrize(
    ("text", "size"),
    [("0", 0), ("12", 12), ("500M", 500 << 20), ("1.5 GiB", 3 << 29), ("2kb", 2048)],
)
def test_sizes_have_units(text, size):
    assert parse_size(text, "it") == size


def test_a_build_with_nothing_to_do_keeps_its_jobs_alive(clean, unbuilt):
    cache = cache_of(unbuilt)
    unbuilt.gpubuild("build")
    size = ask(unbuilt, "stats")["size"]
    age(cache, 1)
    Store(str(cache)).put(newer := b"x" * size)
    age(cache, 1)
    assert "Fresh" in unbuilt.gpubuild("build").stderr
    ask(unbuilt, "prune", f"--limit={size}")
    assert not list(cache.rglob(digest(newer)))
    (unbuilt / "build/release/k.h").unlink()
    write_library(unbuilt, extra="job-timeout = 500")  # another record, but the same jobs
    assert unbuilt.rebuilt() == {}
    clean.check(unbuilt)


def test_a_build_holds_the_cache_to_its_limit(clean, cached):
    cached.env["GPUBUILD_CACHE_LIMIT"] = "100K"
    clean.check(cached)
    assert ask(cached, "stats")["size"] <= 100 << 10


def test_the_least_recently_used_go_first_and_pruning_is_rare(tmp_path):
    store, limit, prunings = Store(str(tmp_path)), 50 * BLOCK, 0
    favourite, names = store.put(b"favourite"), []
    for number in range(150):
        names.append(store.put(b"%d" % number))
        age(tmp_path, 1)
        assert store.get(favourite)
        before = len(list_entries(store))
        keep_within_limit(store, limit)
        prunings += len(list_entries(store)) < before
        assert sum(entry.size for entry in list_entries(store)) <= limit
    kept = {entry.name for entry in list_entries(store)} - {favourite}
    assert kept == set(names[-len(kept) :]) and 0 < prunings <= 11


def test_prune_removes_reproducers_and_debris_and_nothing_of_anybody_elses(tmp_path):
    cache, name, debris = tmp_path / "cache", "ab" * 32, ".0123456789abcdef.gpubuild-tmp"
    theirs = ["notes", debris, "v1/notes", "v1/blobs/ab/notes", f"v1/blobs/cd/{name}"]
    theirs += [f"v1/blobs/mine/{name}", f"v1/reproducers/{name[:16]}/notes", f"../far/ab/{name}"]
    theirs += ["../far/job.json", f"v1/blobs/ab/{'ab' + 'c' * 62}/notes"]
    ours = [f"v1/blobs/ab/{debris}", f"v1/reproducers/{name[:16]}/job.json"]
    ours += [f"v1/reproducers/{'0' * 16}/input.mlir", f"v1/keys/cd/{'cd' * 32}"]
    for path in (cache / file for file in theirs + ours):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("text")
    age(tmp_path, 1)
    (cache / f"v1/keys/cd/{debris}").write_text("being written")
    links = {"holds": "", "keys/ab": "ab", f"blobs/ab/{name}": "job.json", "tally": "job.json"}
    links[f"reproducers/{'1' * 16}"] = ""
    for link, target in links.items():
        (cache / "v1" / link).symlink_to(tmp_path / "far" / target)

    (store := Store(str(cache))).put(b"ours")
    removed, kept = prune(store, 0)
    assert len(removed) == len(ours) + 1 and [entry.kind for entry in kept] == ["temporary"]
    assert all((cache / file).read_text() == "text" for file in theirs)
    assert all((cache / "v1" / link).is_symlink() for link in links)
    assert not any((cache / file).exists() for file in [*ours, f"v1/reproducers/{'0' * 16}"])


def test_the_tag_keeps_no_file_of_the_user_from_backups(tmp_path):
    (tmp_path / "thesis").touch()
    (store := Store(str(tmp_path))).put(b"ours")
    keep_within_limit(store, 1 << 20)
    assert list(tmp_path.rglob("CACHEDIR.TAG")) == [tmp_path / "v1/CACHEDIR.TAG"]


def test_an_entry_that_can_never_fit_goes_alone(tmp_path):
    small = (store := Store(str(tmp_path))).put(b"small")
    age(tmp_path, 1)
    store.put(bytes(20 * BLOCK))
    keep_within_limit(store, 10 * BLOCK)
    assert [entry.name for entry in list_entries(store)] == [small]
