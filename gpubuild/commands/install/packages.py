"""The files by which pkg-config and CMake find an installed library, from their own place."""

from __future__ import annotations

import os
import re

from gpubuild.commands.goals.consumers import SYSTEM_LIBRARIES, LinkNeeds, link_needs
from gpubuild.manifest.request import Goal

MARK = "# Written by `gpubuild install`.\n"
_CONFIG = """\
get_filename_component(_gpubuild_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
string(REGEX REPLACE "[][*?]" "[\\\\0]" _gpubuild_here "${CMAKE_CURRENT_LIST_DIR}")
file(GLOB _gpubuild_files "${_gpubuild_here}/library-*.cmake")
foreach(_gpubuild_file IN LISTS _gpubuild_files)
  include("${_gpubuild_file}")
endforeach()
foreach(_gpubuild_name IN LISTS ${CMAKE_FIND_PACKAGE_NAME}_FIND_COMPONENTS)
  if(NOT EXISTS "${CMAKE_CURRENT_LIST_DIR}/library-${_gpubuild_name}.cmake"
      AND ${CMAKE_FIND_PACKAGE_NAME}_FIND_REQUIRED_${_gpubuild_name})
    set(${CMAKE_FIND_PACKAGE_NAME}_FOUND FALSE)
    set(${CMAKE_FIND_PACKAGE_NAME}_NOT_FOUND_MESSAGE "it has no library ${_gpubuild_name}")
  endif()
endforeach()
unset(_gpubuild_files)
unset(_gpubuild_here)
unset(_gpubuild_prefix)
"""


def pkg_config_file(goal: Goal) -> str:
    return f"lib/pkgconfig/{goal.name}.pc"


def package_files(package: str, goal: Goal, *, has_weights: bool) -> dict[str, str]:
    """By their paths in the prefix. Each library has its own, so that it can be installed alone."""
    is_static = goal.kind == "static"
    needs = link_needs(goal) if is_static else LinkNeeds((), (), (), (), has_cxx=False)
    libraries = [*needs.libraries, *["-lstdc++"] * needs.has_cxx, *SYSTEM_LIBRARIES * is_static]
    # The program that links a static library looks for these on its library search path.
    needs_path = bool(needs.shared_files) or (is_static and has_weights)
    cmake = f"lib/cmake/{package}"
    return {
        pkg_config_file(goal): MARK + _pkg_config(package, goal, needs, libraries, needs_path),
        f"{cmake}/library-{goal.name}.cmake": MARK
        + _target(package, goal, needs, libraries, needs_path),
        f"{cmake}/{package}Config.cmake": MARK + _CONFIG,
    }


def _pkg_config(
    package: str, goal: Goal, needs: LinkNeeds, libraries: list[str], needs_path: bool
) -> str:
    def word(text: str) -> str:
        return re.sub(r"""[\s"'\\#]""", r"\\\g<0>", text).replace("${", "$${")

    files = [f if os.path.isabs(f) else f"-l:{os.path.basename(f)}" for f in needs.shared_files]
    others = [*files, *(f"-L{folder}" for folder in needs.folders), *libraries]
    flags = ["-L${libdir}", f"-l{goal.name}", *map(word, others)]
    flags += ["-Wl,-rpath,${libdir}"] if needs_path else []
    return (
        "prefix=${pcfiledir}/../..\nlibdir=${prefix}/lib\nincludedir=${prefix}/include\n\n"
        f"Name: {goal.name}\nDescription: A library of {package}\nVersion: 0\n"
        f"Cflags: -I${{includedir}}\nLibs: {' '.join(flags)}\n"
    )


def _target(
    package: str, goal: Goal, needs: LinkNeeds, libraries: list[str], needs_path: bool
) -> str:
    def text(value: str) -> str:
        return re.sub(r'[\\"$;]', r"\\\g<0>", value)

    target, lib = f"{package}::{goal.name}", "${_gpubuild_prefix}/lib"
    files = [
        text(file) if os.path.isabs(file) else f"{lib}/{text(os.path.basename(file))}"
        for file in needs.shared_files
    ]
    properties = {
        "IMPORTED_LOCATION": [f"{lib}/{goal.file_name}"],
        "IMPORTED_SONAME": [goal.file_name] if goal.kind == "shared" else [],
        "INTERFACE_INCLUDE_DIRECTORIES": ["${_gpubuild_prefix}/include"],
        "INTERFACE_LINK_DIRECTORIES": [*map(text, needs.folders)],
        "INTERFACE_LINK_LIBRARIES": [*files, *map(text, libraries)],
        "INTERFACE_LINK_OPTIONS": [f"LINKER:-rpath,{lib}"] if needs_path else [],
    }
    lines = "".join(f'\n    {name} "{";".join(v)}"' for name, v in properties.items() if v)
    return (
        f"if(NOT TARGET {target})\n  add_library({target} {goal.kind.upper()} IMPORTED)\n"
        f"  set_target_properties({target} PROPERTIES{lines})\nendif()\n"
    )
