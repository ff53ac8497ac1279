from support.programs import library, setter
from support.projects import Project


def test_the_wheel_works_outside_the_checkout(installation, installed):
    found = installed.call("python", "-c", "import gpubuild_link as m; print(m.__file__)").stdout
    assert found.startswith(str(installation.site))
    installed.gpubuild("init", "demo")
    assert installed.gpubuild("run", "-C", "demo").stdout.endswith("999000\n")


def test_a_wheel_and_its_checkout_share_their_results(installed):
    checkout = Project(installed.root)
    library(checkout)
    checkout.write("src/a.mlir", setter("a", 4217))
    assert checkout.rebuilt()
    assert installed.rebuilt() == {}
