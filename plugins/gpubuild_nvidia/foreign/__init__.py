"""Other compilers' kernels: CUDA C++, PTX, and the objects of a `gpu.binary`."""

from __future__ import annotations

import re

from gpubuild.api import ForeignCode, codegen, frozen, option

# Others would read or write files that no key knows of, or give something else than PTX.
_FLAG = re.compile(
    r"-[DU]\w.*|-w|--?(use_fast_math|restrict|device-int128|extra-device-vectorization"
    r"|(std|ftz|fmad|prec-div|prec-sqrt|Werror|diag-(suppress|warn|error))=[\w+,-]+)"
)


def _check_flags(flags: tuple[str, ...]) -> str | None:
    if all(map(_FLAG.fullmatch, flags)):
        return None
    return (
        "made of -DNAME=…, -UNAME, -w, --std=…, --use_fast_math, --ftz=…, --fmad=…, --prec-div=…, "
        "--prec-sqrt=…, --restrict, --device-int128, "
        "--extra-device-vectorization, --Werror=… and --diag-suppress=…; `include` names folders"
    )


@frozen
class ForeignOptions(codegen.KernelOptions):
    cuda_flags: tuple[str, ...] = option(
        (), "NVRTC's flags for `.cu` sources, such as -DN=4 or --use_fast_math.", check=_check_flags
    )


def load_foreign(foreign: ForeignCode, options: ForeignOptions) -> None:
    """Compile CUDA C++, or take PTX or cubins, and check each declaration against its kernel."""
    from gpubuild_nvidia.foreign.selection import load

    is_for_cpu_alone = "cpu" in foreign.targets[0].traits  # whose reports give the lines
    load(foreign, options.cuda_flags, options.line_tables or is_for_cpu_alone)
