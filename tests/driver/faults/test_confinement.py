"""No name leads a write or a removal out of its folder."""

import json

import pytest

from gpubuild.cache.store import Store
from gpubuild.model.diagnostics import BuildError
from gpubuild.toolchain.cc import SystemCompiler
from support.faults import cache_of, files_in, outputs


def strangers(project, tmp_path):
    ours = (cache_of(project), project / "build")
    return [file for file in files_in(tmp_path) if not any(map(file.is_relative_to, ours))]


def alter_records(project, **fields):
    store = Store(str(cache_of(project)))
    for key in cache_of(project).glob("v1/keys/*/*"):
        if b'"installed_files"' in (data := store.recall(key.name)):
            store.remember(key.name, json.dumps(json.loads(data) | fields).encode())


@pytest.mark.parametrize("name", ["../up", "..", "/far", "a/b", ""])
@pytest.mark.parametrize("table", ["library", "profile"])
def test_a_name_in_the_manifest_is_no_path(project, table, name):
    keys = 'sources = ["a.mlir"]' if table == "library" else ""
    project.write("a.mlir", "")
    project.write("gpubuild.toml", f'[project]\nname = "k"\n[{table}."{name}"]\n{keys}')
    flags = [f"--profile={name}"] if table == "profile" else []
    assert "name" in project.gpubuild("build", *flags, status=2).stderr


def test_what_is_emitted_stays_in_the_build_folder(cached, tmp_path):
    (cached / "src/z.mlir").rename(tmp_path / "z.mlir")
    flags = ["build", "--emit=read", '--set=library.k.sources=["../z.mlir"]']
    before = strangers(cached, tmp_path)
    cached.gpubuild(*flags)
    blob = Store(str(cache_of(cached))).put(b"text")
    alter_records(cached, emitted=dict.fromkeys(["../../../../up", str(tmp_path / "far")], blob))
    cached.gpubuild(*flags)
    assert len(list(cached.root.glob("build/release/emit/**/up"))) == 1
    assert strangers(cached, tmp_path) == before


@pytest.mark.parametrize(
    "fields", [{"reporters": ["other.py"]}, {"outputs": []}, {"diagnostics": 1}, {"more": 1}]
)
def test_a_record_that_does_not_fit_its_request_is_a_miss(clean, cached, fields):
    cached.write("other.py", "raise SystemExit(9)")
    alter_records(cached, **fields)
    clean.check(cached)


def test_a_temporary_file_stays_in_its_folder(tmp_path):
    cc = SystemCompiler({}, Store(str(tmp_path)), "")
    for name in ("a/../../up", str(tmp_path / "far")):
        with pytest.raises(BuildError), cc.folder({name: b""}):
            pass


def test_clean_follows_no_link_and_no_name_out_of_the_build_folder(cached, tmp_path):
    cached.gpubuild("build")
    theirs = [cached.write(name, "mine") for name in ("far/a", "build/a", "build/release/a")]
    (cached / "empty").mkdir()
    (cached / "build/link").symlink_to("../far")
    (cached / "build/release/k.h").unlink()
    (cached / "build/release/k.h").symlink_to("a")
    names = ["../far/a", str(theirs[0]), "link/a", "../empty/../build/b", "a\0", ""]
    with (cached / "build/.gpubuild-files").open("a") as ledger:
        ledger.writelines(f"\n{json.dumps(name)}" for name in names)
    assert "2 files" in cached.gpubuild("clean").stderr
    assert all(file.exists() for file in [*theirs, cached / "empty"])
    assert outputs(cached).keys() == {"a", "k.h"}

    (cached / "build/.gpubuild-files").symlink_to("../far/a")
    assert ".gpubuild-files" in cached.gpubuild("build", status=1).stderr
    assert theirs[0].read_text() == "mine"
