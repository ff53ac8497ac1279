from support.programs import setter

SEES_THE_BINARY = """
from gpubuild.api import hookimpl

def look(artifact):
    held = [blob.data in artifact.outputs["binary"] for blob in artifact.blobs]
    artifact.warn(f"embedded: {held}")

@hookimpl
def gpubuild_link(steps):
    steps.add("a-look", look, after="link")
"""


def test_the_blobs_are_in_the_binary_when_the_step_link_ends(project):
    project.write("look.py", SEES_THE_BINARY)
    project.plugins = ["look.py"]
    done = project.compile(setter("a"), output="libk.so", targets=["sm_80", "vulkan"])
    assert "embedded: [True, True]" in done.stderr
