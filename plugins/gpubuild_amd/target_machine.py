"""LLVM's back end for a chip."""

from __future__ import annotations

from llvmlite import binding as llvm

from gpubuild.api import Target, codegen


def machine_for(target: Target, opt_level: int) -> llvm.TargetMachine:
    """XNACK and ECC stay unspecified, so that the code runs with either setting."""
    width = f"+wavefrontsize{target.limits.subgroup}"
    return codegen.target_machine("amdgcn-amd-amdhsa", target.chip, width, opt_level)
