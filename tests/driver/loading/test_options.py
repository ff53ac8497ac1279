"""Two plugins' options of one name."""

from dataclasses import dataclass

import pytest

from gpubuild.api import UsageError, option
from gpubuild.loading.options import stage_options
from gpubuild.model.steps import Step
from support.programs import prints


def declare(default=4, **more):
    @dataclass(frozen=True)
    class Options:
        tile_size: int = option(default, "A size.", **more)

    return Options


def merged(**classes):
    """A plugin's name ends at any `_`, and is built in if it starts with `our`."""
    plugins = [(name.partition("_")[0], options) for name, options in classes.items()]
    steps = [("schedule", Step("step", plugin, print, options)) for plugin, options in plugins]
    return stage_options(steps, lambda plugin: plugin.startswith("our"))["schedule"]["tile-size"]


@pytest.mark.parametrize("other", ["a", "ours"])
def test_a_coincidence_is_refused_even_if_the_defaults_agree(other):
    message = f"the plugins {other} and b both declare the option stage.schedule.tile-size"
    with pytest.raises(UsageError, match=message) as raised:
        merged(**{other: declare()}, b=declare())
    assert "rename that of b" in raised.value.diagnostic.help


def test_a_built_in_option_is_the_owner_whichever_step_comes_first():
    with pytest.raises(UsageError, match="the plugins ours and a both"):
        merged(a=declare(), ours=declare())


def test_an_option_is_shared_on_purpose():
    base = declare()

    @dataclass(frozen=True)
    class Derived(base):
        depth: int = option(1, "A depth.")

    assert merged(a=base, b=Derived).default == 4
    assert merged(a=declare(shared=True), b=declare()).default == 4
    assert merged(a_one=declare(), a_two=declare()).default == 4
    assert merged(ours=declare(), ourother=base, b=Derived).default == 4


@pytest.mark.parametrize("more", [{"default": 8}, {"debug": 1}, {"needs_locations": True}])
def test_a_shared_option_must_be_declared_alike(more):
    with pytest.raises(UsageError, match="differently"):
        merged(a=declare(), b=declare(shared=True, **more))


def test_a_shared_option_has_every_check():
    even = declare(check=lambda n: "even" if n % 2 else None)
    small = declare(check=lambda n: "small" if n > 8 else None, shared=True)
    faults = map(merged(a=small, b=even).fault, (3, 10, 6))
    assert list(faults) == ["even", "small", None]


def test_a_build_names_both_plugins(project):
    project.plugins = ["a.py", "b.py"]
    for name in "ab":
        project.write(f"{name}.py", f"""
            from gpubuild.api import frozen, hookimpl, option
            @frozen
            class Options:
                factor: int = option(2, "A factor.")
            @hookimpl
            def gpubuild_transform(steps):
                steps.add("{name}", lambda source, options: None, options=Options)""")  # fmt: skip
    said = project.compile(prints(1), status=2).stderr
    assert "the plugins a.py and b.py both declare the option stage.transform.factor" in said
