"""The variables and programs that steer the C compiler. Finding them starts no process."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

CC_VARIABLES = (
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "LD_RUN_PATH"),
    *("COMPILER_PATH", "GCC_EXEC_PREFIX"),
)


def c_programs() -> list[str]:
    """What a build looks for on PATH, or the C compiler does."""
    return programs_of(os.environ.get("CC", "").split() or ["cc"])


def programs_of(command: Sequence[str]) -> list[str]:
    """Those that a compiler's command names, as in `ccache gcc -fuse-ld=lld`, and binutils."""
    words = (word.replace("-fuse-ld=", "ld.").removeprefix("--ld-path=") for word in command)
    named = [word for word in words if not word.startswith("-")]
    return list(dict.fromkeys([*named, "as", "ld", "ld.gold", "ar", "nm", "objcopy"]))


def cc_environment() -> list[str]:
    """The variables that change what the C compiler and the linker make."""
    return [f"{name}={os.environ[name]}" for name in CC_VARIABLES if os.environ.get(name)]


def find_program(name: str, root: Path) -> str | None:
    """The file that a step's command runs: by its path from `root`, or from PATH."""
    on_path = (os.path.abspath(os.path.join(folder, name)) for folder in os.get_exec_path())
    for path in [name] if os.sep in name else on_path:
        if os.path.isfile(root / path) and os.access(root / path, os.X_OK):
            return path
    return None
