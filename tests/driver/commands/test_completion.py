import os
import re
import select
import shlex
import subprocess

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
            registered=($(complete -p gpubuild)); ${{registered[-2]}}
            for word in "${{COMPREPLY[@]}}"; do echo "$word"; done"""
        assert set(files.call("bash", "-c", script).stdout.splitlines()) == offered, typed


@needs("fish")
def test_fish_does_too(files):
    files.write("script", files.gpubuild("completion", "fish").stdout)
    for typed, offered in CASES.items():
        lines = files.call("fish", "-N", "-c", f"source ./script; complete -C 'gpubuild {typed}'")
        found = {line.split("\t")[0].rstrip("/") for line in lines.stdout.splitlines()}
        assert found == offered, typed


TYPED = {
    "compl": "completion",
    "compile --dep": "compile,--depfile",
    "build --message-format j": "build,--message-format,json",
    "build --color=n": "build,--color=never",
    "build -v --emit se": "build,-v,--emit,serialize",
    "init --template exe": "init,--template,executable",
    "test my": "test,my test.mlir",
    "test a.mlir --device cpu my": "test,a.mlir,--device,cpu,my test.mlir",
    "compile --rename my": "compile,--rename,my test.mlir",
    "cache pr": "cache,prune",
}
SHELLS = {
    "bash": (["bash", "--norc", "-i"], ""),
    "zsh": (["zsh", "-f", "-i"], "autoload -Uz compinit; compinit -u -D; "),
}


@pytest.mark.parametrize("shell", ["bash", pytest.param("zsh", marks=needs("zsh"))])
def test_the_tab_key_works_on_a_terminal(files, shell):
    command, setup = SHELLS[shell]
    files.write("script", files.gpubuild("completion", shell).stdout)
    ours, theirs = os.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    env = os.environ | {"HOME": str(files.root), "TERM": "xterm"}

    def enter(keys):
        os.write(ours, f"{keys}\n".encode())
        printed = ""
        while not (found := re.search(r"got<([^%]*?)>.*ready>", printed, re.DOTALL)):
            assert select.select([ours], [], [], 60)[0], printed
            printed += os.read(ours, 4096).decode()
        return found[1]

    with subprocess.Popen(command, cwd=files.root, env=env, start_new_session=True, **streams) as p:
        try:
            echo = """gpubuild() { local IFS=,; printf 'got<%s>\\n' "$*"; }"""
            enter(f'{setup}eval "$(cat script)"; {echo}; PS1="ready"">"; gpubuild')
            for typed, words in TYPED.items():
                assert enter(f"gpubuild {typed}\t") == words
        finally:
            p.kill()
            os.close(ours)
            os.close(theirs)
