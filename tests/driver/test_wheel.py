import sys
import sysconfig
import venv

from support.projects import ROOT


def test_the_wheel_works_outside_the_checkout(project):
    project.call(sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", "dist", ROOT)
    project.env["PYTHONPATH"] = ""
    venv.create(project / "venv")
    python = project / "venv/bin/python"
    (wheel,) = (project / "dist").iterdir()
    pip = [sys.executable, "-m", "pip", "--python", python]
    project.call(*pip, "install", "--no-deps", "--no-index", wheel)
    # This lends the dependencies but not the checkout: a `.pth` in that folder is not read.
    (site,) = project.root.glob("venv/lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("platlib"))
    found = project.call(python, "-c", "import gpubuild_link as m; print(m.__file__)").stdout
    assert found.startswith(str(site))
    project.call(project / "venv/bin/gpubuild", "init", "demo")
    assert project.call(project / "venv/bin/gpubuild", "run", "-C", "demo").stdout.endswith(
        "999000\n"
    )
