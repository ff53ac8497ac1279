import re
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")


@pytest.mark.parametrize(("profile", "gpu"), [("release", "sm_80"), ("debug", "sm_90")])
def test_every_program_builds_for_a_gpu_and_prints_what_it_should(project, profile, gpu):
    flags = ["--device=cpu", f"--target={gpu}", f"--profile={profile}"]
    stderr = project.gpubuild("test", "-C", PROGRAMS, *flags).stderr
    assert f"{len(list(PROGRAMS.glob('*.mlir')))} passed, 0 failed" in stderr


@pytest.mark.parametrize(
    "path", sorted(PROGRAMS.glob("refused/*.mlir")), ids=lambda path: path.stem
)
def test_a_wrong_program_is_refused_at_its_line(project, path):
    notes = dict(re.findall(r"// (ERROR-\w+): (.*)", path.read_text()))
    stderr = project.compile(path.read_text(), targets=["sm_80"], status=1).stderr
    message = re.search(rf"main\.mlir:{notes['ERROR-LINE']}:\d+: error: (.*)", stderr)[1]
    assert re.search(notes["ERROR-ABOUT"], message)
