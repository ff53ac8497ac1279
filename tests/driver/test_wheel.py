def test_the_wheel_works_outside_the_checkout(installation, installed):
    found = installed.call("python", "-c", "import gpubuild_link as m; print(m.__file__)").stdout
    assert found.startswith(str(installation.site))
    installed.gpubuild("init", "demo")
    assert installed.gpubuild("run", "-C", "demo").stdout.endswith("999000\n")
