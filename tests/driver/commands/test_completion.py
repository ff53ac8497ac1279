import shlex

import pytest

from support.needs import needs

CASES = {
    "com": {"compile", "completion"},
    "compile --dep": {"--depfile"},
    "build --message-format j": {"json"},
    "build -v --emit se": {"serialize"},
    "build -C m": {"more"},
    "test m": {"more", "my test.mlir"},
    "build m": set(),
    "cache pr": {"prune"},
    "completion z": {"zsh"},
}


@pytest.fixture
def files(project):
    project.write("my test.mlir", "")
    (project / "more").mkdir()
    return project


def test_bash_completes_commands_flags_choices_and_paths(files):
    files.write("script", files.gpubuild("completion", "bash").stdout)
    for typed, offered in (CASES | {"build --color = n": {"never"}}).items():
        words = ["gpubuild", *typed.split()]
        script = f"""source ./script; COMP_WORDS=({shlex.join(words)}); COMP_CWORD={len(words) - 1}
            registered=($(complete -p gpubuild)); ${{registered[2]}}
            for word in "${{COMPREPLY[@]}}"; do echo "$word"; done"""
        assert set(files.call("bash", "-c", script).stdout.splitlines()) == offered, typed


@needs("fish")
def test_fish_does_too(files):
    files.write("script", files.gpubuild("completion", "fish").stdout)
    for typed, offered in CASES.items():
        lines = files.call("fish", "-N", "-c", f"source ./script; complete -C 'gpubuild {typed}'")
        found = {line.split("\t")[0].rstrip("/") for line in lines.stdout.splitlines()}
        assert found == offered, typed
