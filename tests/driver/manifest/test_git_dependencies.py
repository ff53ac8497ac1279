"""Dependencies from git, in repositories that each test makes."""

import shutil
from pathlib import Path

import pytest

from gpubuild.model.text import without_credentials
from support.elementwise import edit, evaluate, mapping, scalar
from support.projects import Project

APP = """project = {{ name = "app", targets = ["cpu"] }}
library.k = {{ sources = ["f.mlir"], depends = ["far"] }}
[dependencies]
far = {{ git = "{}", rev = "{}" }}
"""
FAR = """project.name = "far"
dependencies.inner.path = "inner"
library.far = { sources = ["src/*.mlir"], depends = ["inner"] }
"""
SHIFT = """func.func private @add(f32) -> f32
func.func @shift(%v: f32) -> f32 {
  %ok = arith.cmpf oeq, %v, %v : f32
  cf.assert %ok, "not a number"
  %r = call @add(%v) : (f32) -> f32
  return %r : f32
}
"""


class Repository(Project):
    def commit(self):
        git = "git", "-c", "user.name=test", "-c", "user.email=test@example.com"
        self.call(*git, "init", "--quiet")
        self.call(*git, "add", ".")
        self.call(*git, "commit", "--quiet", "--message=Change")
        return self.call(*git, "rev-parse", "HEAD").stdout.strip()


@pytest.fixture
def far(tmp_path):
    far = Repository(tmp_path / "far away")
    far.write("gpubuild.toml", FAR)
    far.write("kept/shift.mlir", SHIFT)
    (far / "src").symlink_to("kept")
    far.write("inner/gpubuild.toml", 'library.inner.sources = ["add.mlir"]')
    far.write("inner/add.mlir", scalar("add", "addf", 100.0))
    return far


def depend(project, address, commit):
    project.write("gpubuild.toml", APP.format(address, commit))
    project.write("f.mlir", mapping("f", "shift"))


def test_a_commit_is_fetched_once_and_gives_the_same_bytes_in_any_folder(project, far, tmp_path):
    first = far.commit()
    edit(far / "inner/add.mlir", "100.0", "900.0")
    second, address = far.commit(), far.root.as_uri()
    for commit, value in ((second, 901), (first.upper(), 101)):
        depend(project, address, commit)
        assert "Fetching far from" in project.gpubuild("build", env={"GIT_DIR": "none"}).stderr
        assert evaluate(project, "k.f(x)[0]") == (value, [256])

    shutil.rmtree(far.root)
    (copy,) = project.root.glob(f"build/dependencies/far-{first[:12]}/inner/add.mlir")
    copy.chmod(0o644)
    edit(copy, "100.0", "5.0")
    project.gpubuild("build")
    assert evaluate(project, "k.f(x)[0]")[0] == 101
    depend(other := Project(tmp_path / "other"), address, first)
    assert "Fetching" not in other.gpubuild("build").stderr
    assert len({(one / "build/release/libk.so").read_bytes() for one in (project, other)}) == 1
    project.gpubuild("clean")
    assert not (project / "build").exists()


def test_a_server_that_serves_only_branches_gives_an_older_commit(project, far):
    first = far.commit()
    far.write("inner/add.mlir", "wrong")
    far.commit()
    depend(project, "../far away", first)
    old = {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "protocol.version",
        "GIT_CONFIG_VALUE_0": "0",
    }
    project.gpubuild("check", env=old)


@pytest.mark.parametrize("as_address", [Path.as_uri, str])
def test_submodules_are_fetched_at_their_commits(project, far, tmp_path, as_address):
    inner = Repository((far / "inner").rename(tmp_path / "inner.git"))
    first = inner.commit()
    edit(inner / "add.mlir", "100.0", "900.0")
    inner.commit()
    far.commit()
    modules = '[submodule "a.b"]\npath = inner\nurl = ../inner.git\n'
    modules += '[submodule "docs"]\npath = docs\nurl = ../absent\nupdate = none\n'
    for path in ("inner", "docs"):
        (far / path).mkdir()
        far.call("git", "update-index", "--add", "--cacheinfo", f"160000,{first},{path}")
    far.write(".gitmodules", modules)
    depend(project, as_address(far.root), far.commit())
    project.gpubuild("build")
    assert evaluate(project, "k.f(x)[0]")[0] == 101
    edit(far / ".gitmodules", "update = none", "")
    depend(project, as_address(far.root), far.commit())
    assert "for its submodule docs, git cannot" in project.gpubuild("check", status=2).stderr


def test_two_commits_of_one_name_are_an_error(project, far):
    first = far.commit()
    far.write("README", "")
    second = far.commit()
    depend(project, far.root, first)
    edit(project / "gpubuild.toml", "[dependencies]", '[dependencies]\nnear.path = "near"')
    project.write(
        "near/gpubuild.toml", f'dependencies.far = {{ git = "{far.root}", rev = "{second}" }}'
    )
    stderr = project.gpubuild("check", status=2).stderr
    assert f"app wants far at the commit {first}, and near at the commit {second}" in stderr
    assert "near/gpubuild.toml:1:" in stderr


def test_a_wrong_address_or_commit_is_refused(project, far):
    edit(far / "gpubuild.toml", '"inner"\n', '"../project"\n')
    commit = far.commit()
    for address, rev, said in (
        (far.root, commit, "inner is outside its repository"),
        (far.root, commit[:12], "not a full commit id"),
        (far.root, "1" * 40, f"has no commit {'1' * 40}"),
        (far.root / "absent", commit[::-1], "app cannot get its dependency far: git cannot fetch"),
        ("--upload-pack=touch ran", commit, "starts with `-`, like a flag"),
    ):
        depend(project, address, rev)
        assert said in project.gpubuild("check", status=2).stderr
    assert not (project / "ran").exists()
    depend(project, far.root, "2" * 40)
    assert "`git` is not on PATH" in project.gpubuild("check", status=3, env={"PATH": ""}).stderr


def test_credentials_are_never_printed(project, far):
    address = f"file://someone:s3cret@{far.root}/absent?token=s3cret"
    for text in (
        APP.format(address, "1" * 40),
        APP.format(address, "main"),
        APP.format(address, '" wrong'),
        f'dependencies.far = "{address}"',
    ):
        project.write("gpubuild.toml", text)
        project.write("f.mlir", mapping("f", "shift"))
        for flags in (["-v"], ["--message-format=json"]):
            done = project.gpubuild("build", *flags, status=2)
            said = done.stdout + done.stderr
            assert "error" in said
            assert "s3cret" not in said and "someone" not in said


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://token@host/a.git", "https://***@host/a.git"),
        ("https://me:p@s's/d@host/a", "https://***@host/a"),
        ('git = "me:word@host:a.git"', 'git = "***@host:a.git"'),
        ("git@host:a.git", "git@host:a.git"),
        ("https://host/a?key=word", "https://host/a?***"),
    ],
)
def test_what_counts_as_credentials(text, shown):
    assert without_credentials(text) == shown
