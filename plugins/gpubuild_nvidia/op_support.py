"""The ops that only some chips have, from the "Target ISA notes" of the PTX manual."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from mlir import ir

from gpubuild.api import BuildError, DeviceCode, Target, frozen, rewrite
from gpubuild_nvidia.chips import ARCHITECTURES

_OTHER_VENDORS = ("rocdl.", "amdgpu.", "spirv.", "xegpu.", "xevm.")


@frozen
class _Requirement:
    ops: str
    """A pattern for the start of an op's name."""
    since: int
    only: tuple[int, ...] = ()
    """The chips that have it, under a target with a suffix, if later ones do not."""
    form: str = ""
    applies: Callable[[str], object] = bool
    """Given the op's attributes and types as text."""

    def is_met_by(self, target: Target) -> bool:
        architecture = ARCHITECTURES[target.chip]
        if self.only:
            return architecture.chip.number in self.only and bool(architecture.suffix)
        return architecture.chip.number >= self.since

    @property
    def needs(self) -> str:
        return " or ".join(f"sm_{n}a" for n in self.only) or f"sm_{self.since} or later"


def _with(pattern: str) -> Callable[[str], object]:
    return lambda text: re.search(pattern, text)


_MMA = r"nvvm\.w?mma\.|nvgpu\.mma\.|gpu\.subgroup_mma_"
_TO_TF32 = r"nvvm\.convert\.float\.to\.tf32"
_BLACKWELL = (100, 103, 110, 120, 121)
_REQUIREMENTS = (
    _Requirement(r"nvvm\.tcgen05\.", 100, only=(100, 103, 110)),
    _Requirement(r"nvvm\.wgmma\.|nvgpu\.warpgroup\.", 90, only=(90,)),
    _Requirement(r"nvvm\.setmaxregister", 90, only=(90, *_BLACKWELL)),
    _Requirement(r"nvvm\.convert\..*f[46]x2", 100, only=_BLACKWELL),
    _Requirement(r"nvvm\.mma\..*block_scale", 120, only=(120, 121)),
    _Requirement(r"nvvm\.redux\.", 100, (100, 103), " of floats", _with(r"\bf32")),
    _Requirement(r"nvvm\.(clusterlaunchcontrol|st\.bulk)", 100),
    _Requirement(r"gpu\.cluster_|nvvm\.(cluster\.|mapa|read\.ptx\.sreg\.(n?cluster|aggr))", 90),
    _Requirement(r"nvgpu\.tma\.|nvvm\.cp\.async\.bulk", 90),
    _Requirement(r"(nvvm|nvgpu)\.mbarrier\..*(_tx|try_wait)", 90),
    _Requirement(r"nvvm\.(fence\.|elect\.|stmatrix|griddepcontrol)", 90),
    _Requirement(r"nvvm\.memory\.barrier", 90, form=" for a cluster", applies=_with("cluster")),
    _Requirement(_TO_TF32, 100, form=" of this kind", applies=_with(r"^(?=.*<r[nz]>).*satfinite")),
    _Requirement(_TO_TF32, 90, form=" with this rounding", applies=_with("<r[nz]>")),
    _Requirement(r"nvvm\.convert\..*f8x2", 89),
    _Requirement(_MMA, 90, form=" of this shape", applies=_with(r"^(?=.*f64).*(m = 16|\[16,)")),
    _Requirement(_MMA, 89, form=" of 8-bit floats", applies=_with("e4m3|e5m2|f8E")),
    _Requirement(r"(nvvm|nvgpu)\.(mbarrier|mma\.sp)\.|nvvm\.(redux|cp\.async)\.", 80),
    _Requirement(r"nvgpu\.device_async_|nvvm\.convert\.(float\.to\.tf32|f32x2\.to\.b?f16x2)", 80),
    _Requirement(_MMA, 80, form=" of bf16, tf32 or f64", applies=_with("bf16|tf32|f64")),
    _Requirement(
        r"(nvvm|nvgpu)\.mma\.sync",
        80,
        form=" of this shape",
        applies=_with(r"m = 16, n = 8, k = (?!8\b)|\[16, 8, (?!8\b)"),
    ),
)
# The asynchronous units, which the `cpu` device does not model.
_ONLY_ON_GPUS = (
    *("nvgpu.tma.", "nvgpu.mbarrier.", "nvgpu.warpgroup."),
    *("nvvm.cp.async.bulk", "nvvm.cp.async.mbarrier", "nvvm.mbarrier.", "nvvm.wgmma."),
)


def refuse_missing_ops(code: DeviceCode, present: Iterable[str]) -> bool:
    """Report each of the `present` ops that a target lacks, and say whether there was one."""
    reported = len(code.diagnostics)
    chips = [target for target in code.targets if target.chip in ARCHITECTURES]
    refusals: list[tuple[ir.Operation, str]] = []
    used: list[_Requirement] = []
    for name in sorted(n for n in present if not n.endswith(".")):
        if name.startswith(_OTHER_VENDORS):
            op = rewrite.find(code.module.operation, name)[0]
            message = f"`{name}` is for another vendor's GPUs; {code.targets[0].name} lacks it"
            code.report(BuildError(message, at=op, help="use the ops of the `gpu` dialect"))
        elif name.startswith(("gpu.cluster_", "gpu.subgroup_mma_", "nvgpu.", "nvvm.")):
            requirements = [
                requirement for requirement in _REQUIREMENTS if re.match(requirement.ops, name)
            ]
            unmet = [(f, t) for f in requirements for t in chips if not f.is_met_by(t)]
            if not chips and name.startswith(_ONLY_ON_GPUS):
                op = rewrite.find(code.module.operation, name)[0]
                refusals.append((op, f"`{name}` cannot run on the {code.targets[0].name} device"))
                used += requirements
            elif unmet and (
                found := _first_unmet(rewrite.find(code.module.operation, name), unmet)
            ):
                op, requirement, target = found
                needs = f"`{name}`{requirement.form} needs {requirement.needs}"
                refusals.append((op, f"{needs}; {target.name} lacks it"))
                used.append(requirement)
    for op, message in refusals:
        code.report(BuildError(message, at=op, help=_advice(used)))
    return len(code.diagnostics) > reported


def _advice(requirements: list[_Requirement]) -> str:
    """Names the one target that the most demanding of them calls for."""
    last = max(
        requirements,
        key=lambda requirement: (bool(requirement.only), requirement.since),
        default=None,
    )
    target = "sm_90" if last is None else f"sm_{last.since}{'a' if last.only else ''}"
    ways = f'--target {target}, or targets = ["{target}"] in [project]'
    return f"build only for targets that have it: {ways}"


def _first_unmet(
    ops: list[ir.Operation], unmet: list[tuple[_Requirement, Target]]
) -> tuple[ir.Operation, _Requirement, Target] | None:
    for op in ops:
        types = (value.type for value in (*op.operands, *op.results))
        text = " ".join(map(str, (op.name, *op.attributes.values(), *types)))
        for requirement, target in unmet:
            if requirement.applies(text):
                return op, requirement, target
    return None
