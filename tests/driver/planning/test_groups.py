from gpubuild.model.kernels import Kernel
from gpubuild.planning.groups import group_modules, name_of
from gpubuild.planning.jobs import Bytecode, OutlinedModule


def groups(names):
    modules = [OutlinedModule(Bytecode(b"", b""), (Kernel(name, ()),)) for name in names]
    return {tuple(map(name_of, group)) for group in group_modules(modules)}


def test_groups_follow_from_names_and_a_new_kernel_disturbs_few():
    names = [f"kernel_{number}" for number in range(500)]
    assert sorted(name for group in groups(names) for name in group) == sorted(names)
    assert groups(names) == groups(reversed(names))
    assert len(groups([*names, "another"]) - groups(names)) <= 7
