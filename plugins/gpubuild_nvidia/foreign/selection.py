"""Which of a foreign source's code serves each target of a family."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from gpubuild.api import BuildError, ForeignCode, Position, Target
from gpubuild_nvidia import prebuilt
from gpubuild_nvidia.chips import ARCHITECTURES
from gpubuild_nvidia.foreign import cubins, ptx_module
from gpubuild_nvidia.foreign.cubins import Cubin
from gpubuild_nvidia.foreign.entries import Entry, describe
from gpubuild_nvidia.foreign.nvrtc import compile_cuda
from gpubuild_nvidia.foreign.ptx_module import Ptx
from gpubuild_nvidia.foreign.text import read_text, without_comments

_OTHER_FORMATS = (b"\x7fELF", b"BC\xc0\xde", b"\x03\x02\x23\x07", b"__CLANG_OFFLOAD", b"CCOB")


def load(foreign: ForeignCode, flags: Sequence[str], has_line_tables: bool) -> None:
    if foreign.binary:
        _choose(foreign, _objects(foreign))
    elif foreign.path.endswith(".cu"):
        oldest = ARCHITECTURES[foreign.targets[0].chip]
        text, c_types = compile_cuda(foreign, oldest, flags)
        if text:
            text = ptx_module.for_older_drivers(foreign, without_comments(text), oldest)
            _choose(foreign, [ptx_module.by_line_tables(text)], c_types)
            if not has_line_tables:
                foreign.code = ptx_module.without_line_tables(foreign.code.decode()).encode()
    else:
        text = without_comments(read_text(foreign.objects[0], Position(foreign.path)))
        if not (ptx := ptx_module.by_own_lines(text, foreign.path)).target:
            message = "this is not PTX, which starts with `.version` and `.target`"
            raise BuildError(message, at=Position(foreign.path))
        _choose(foreign, [ptx])


def _objects(foreign: ForeignCode) -> list[Ptx | Cubin]:
    """Those for NVIDIA's GPUs."""
    found: list[Ptx | Cubin] = []
    for whole in foreign.objects:
        for data in cubins.unpack(foreign, whole) if whole.startswith(cubins.FATBIN) else [whole]:
            if cubins.is_cubin(data):
                found.append(cubins.read_cubin(foreign, data))
            elif b".version" in data and not data.startswith(_OTHER_FORMATS):
                text = read_text(data, foreign.position or Position(foreign.path))
                ptx = Ptx(without_comments(text), lambda offset: None)
                found += [ptx] if ptx.target else []
    return found


def _choose(
    foreign: ForeignCode,
    objects: Sequence[Ptx | Cubin],
    c_types: Mapping[str, tuple[str, ...]] | None = None,
) -> None:
    """PTX comes before a cubin, since it is what the cpu device tests."""
    texts = sorted((o for o in objects if isinstance(o, Ptx)), key=lambda ptx: ptx.target or ())
    owner = f"the gpu.binary @{foreign.binary}" if foreign.binary else foreign.path

    def best(target: Target) -> Ptx | Cubin:
        architecture = ARCHITECTURES[target.chip]
        found: list[Ptx | Cubin] = [ptx for ptx in texts[::-1] if ptx.serves(architecture)]
        if not architecture.virtual and not foreign.is_emulated:
            found += [o for o in objects if isinstance(o, Cubin) and o.sm == architecture.sm]
        if not found:
            raise _unserved(foreign, owner, objects, target)
        return found[0]

    def entries(code: Ptx | Cubin, target: Target) -> dict[str, Entry] | None:
        if isinstance(code, Cubin):
            return code.entries
        return ptx_module.entries_of(foreign, code, ARCHITECTURES[target.chip], c_types or {})

    chosen = {target: best(target) for target in foreign.targets}
    if isinstance(first := chosen[foreign.targets[0]], Ptx):
        chosen = {foreign.targets[0]: first}  # a family shares the PTX of its oldest chip
    found = [entries(code, target) for target, code in chosen.items()]
    if None in found:
        return
    each = [describe(foreign, one or {}, owner) for one in found]
    foreign.kernels = [
        replace(kernel, shared=max(one.shared for one in same))
        for kernel in each[0]
        if len(same := [k for one in each for k in one if k.name == kernel.name]) == len(each)
    ]
    if len({(k.name, k.by_address) for one in each for k in one}) > len(
        {k.name for one in each for k in one}
    ):
        raise BuildError(f"the objects of {owner} differ in their parameters", at=foreign.position)
    if isinstance(first, Ptx):
        foreign.code, foreign.suffix = first.text.encode(), ".ptx"
    else:
        choices = {target.name: _choice(code) for target, code in chosen.items()}
        foreign.code, foreign.suffix = prebuilt.pack(choices), ".bin"


def _choice(code: Ptx | Cubin) -> prebuilt.Choice:
    if isinstance(code, Ptx):
        return prebuilt.Choice(code.text.encode(), b"", {})
    return prebuilt.Choice(b"", code.data, {name: one.usage for name, one in code.entries.items()})


def _unserved(
    foreign: ForeignCode, owner: str, objects: Sequence[Ptx | Cubin], target: Target
) -> BuildError:
    texts = [one for one in objects if isinstance(one, Ptx)]
    chips = [f"sm_{one.target[0]}{one.target[1]}" for one in texts if one.target]
    built = [one.sm for one in objects if isinstance(one, Cubin)]
    held = [*(f"PTX for {chip}" for chip in chips), *(f"a cubin for {chip}" for chip in built)]
    has = f"it has {' and '.join(held) or 'no PTX, cubin or fatbin'}"
    if foreign.is_emulated and built and (not texts or target.chip in built):
        message = f"a cubin cannot run on cpu, and {owner} has no PTX for {target.chip}"
        help = "give it PTX too, or leave cpu out of the targets"
        return BuildError(message, at=foreign.position, help=help, notes=[has])
    places = (one.locate(one.text.index(".target")) for one in texts)
    return BuildError(
        f"{owner} cannot serve the target {target.name}: {has}",
        at=foreign.position,
        help=f"choose targets that it serves, such as {(*chips, *built)[0]}" if held else None,
        notes=[f"{place}: its target is here" for place in places if place],
    )
