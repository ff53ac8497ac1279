"""Runs programs for AMD's chips on a machine with no GPU, against a strict stand-in for HIP.

    done = simulate(project, source, "gfx90a")

Enqueued work runs only once something waits for it, the host cannot read device memory, and misuse
ends the program with status 97. A launch runs the kernel's final LLVM IR, compiled for the host
with waves of the chip's width, on arguments laid out by the real code object's metadata. So all is
checked but AMD's back end, and the device libraries' math and printf.
"""

import functools
import os
import re
from pathlib import Path

import pytest
from llvmlite import binding as llvm

from gpubuild.api import MissingError, codegen
from gpubuild_amd import hsaco, tools
from support import cbuild

SOURCES = Path(__file__).parents[1] / "plugins" / "amd" / "libhip"
HEADER_FLAGS = ("-D__HIP_PLATFORM_AMD__",)


def _needs(reason):
    """With REQUIRE_TOOLS, as in CI, the tests run regardless, and so fail."""
    skipped = reason is not None and not os.environ.get("REQUIRE_TOOLS")
    return pytest.mark.skipif(skipped, reason=reason or "")


def _lack_of(find):
    try:
        find()
    except MissingError as error:
        return f"{error}; {error.diagnostic.help}"
    return None


def _lack_of_headers():
    version = Path("/usr/include/hip/hip_version.h")
    if version.exists() and "HIP_VERSION_MAJOR 5" in version.read_text():
        return None
    return "HIP 5's headers are missing; on Debian, install libamdhip64-dev"


needs_linker = _needs(_lack_of(tools.find_linker))
needs_libraries = _needs(_lack_of(tools.find_libraries))
needs_headers = _needs(_lack_of_headers())


@functools.cache
def library():
    flags = ["-O0", *HEADER_FLAGS, "-Wl,-soname,libamdhip64.so.7"]
    built = cbuild.build(sorted(SOURCES.glob("*.c")), flags=flags, runtime=False, shared=True)
    return built.rename(built.with_name("libamdhip64.so.7"))


def machine(*chips, lacks=(), version="6.4", fail=None, error=999):
    """The environment of a machine with these GPUs. It may lack "pools", "managed", "atomics".

    `fail` is the name of a function, or the number of a call, that returns `error`.
    """
    major, minor = map(int, version.split("."))
    settings = {f"CHIP_{ordinal}": chip for ordinal, chip in enumerate(chips)}
    settings |= {"LACKS": " ".join(lacks), "VERSION": major * 10**7 + minor * 10**5}
    settings |= {"FAIL": fail, "FAIL_WITH": error} if fail else {}
    named = {f"FAKE_HIP_{name}": str(value) for name, value in settings.items()}
    return named | {"LD_LIBRARY_PATH": str(library().parent)}


def build_host_kernels(project, source, chip, *flags):
    """Compile `program`, and return the environment in which it runs on the chip."""
    project.compile(source, "--emit=lower", "--emit=serialize", *flags, targets=[chip])
    objects = []
    for path in sorted(project.root.glob(f"build/*/emit/*.{chip}.lower.ll")):
        image = path.with_name(path.name.replace(".lower.ll", ".serialize.bin")).read_bytes()
        compiled = _for_host(path.read_text(), hsaco.metadata(image)["amdhsa.kernels"])
        objects.append(project.write(f"host{len(objects)}.o", compiled))
    halves = [cbuild.RUNTIME / "c" / name for name in ("mlir/half.c", "base/floats.c")]
    halves += [*cbuild.FLAGS, "-I", cbuild.INCLUDE]
    project.call("cc", "-shared", *objects, *halves, library(), "-lm", "-o", "host_kernels.so")
    kernels = {"FAKE_HIP_KERNELS": str(project / "host_kernels.so"), "GPUBUILD_DEVICE": "rocm"}
    return machine(chip) | kernels


def simulate(project, source, chip, *flags, status=0):
    return project.execute(status=status, env=build_host_kernels(project, source, chip, *flags))


def _for_host(text, kernels):
    for pattern, replacement in (
        (
            r"external (\w+ )?addrspace\(3\) global \[0 x (\w+)\]",
            r"internal global [65536 x \2] undef",
        ),
        (r',? addrspace\(\d\)| amdgpu_kernel| syncscope\("[^"]*"\)| immarg', ""),
        (r"\baddrspacecast\b", "bitcast"),
        (r'"target-(cpu|features)"="[^"]*"', ""),
        (r"@llvm\.(amdgcn[\w.]+)", lambda found: "@" + found[1].replace(".", "_")),
    ):
        text = re.sub(pattern, replacement, text)
    host = codegen.target_machine(llvm.get_process_triple(), "", "", 0)
    module = codegen.parse_llvm_ir(text, host, llvm.create_context())
    text += "".join(_host_kernel(module.get_function(facts[".name"]), facts) for facts in kernels)
    return host.emit_object(codegen.parse_llvm_ir(text, host, llvm.create_context()))


def _host_kernel(kernel, facts):
    """The `host_kernel` of libhip/waves.h."""
    name, types = kernel.name, [str(argument.type) for argument in kernel.arguments]
    arguments = facts.get(".args", ())
    given = [one for one in arguments if not one[".value_kind"].startswith("hidden")]
    loads = "".join(
        f"%at{n} = getelementptr i8, ptr %all, i64 {one['.offset']}\n"
        f"%value{n} = load {type}, ptr %at{n}, align 1\n"
        for n, (type, one) in enumerate(zip(types, given, strict=True))
    )
    places = [*(one[key] for one in given for key in (".offset", ".size")), 0, 0]
    keys = (".wavefront_size", ".max_flat_workgroup_size", ".group_segment_fixed_size")
    numbers = [facts[key] for key in keys]
    numbers.append(any(one[".value_kind"] == "hidden_hostcall_buffer" for one in arguments))
    numbers.append(facts[".uses_dynamic_stack"])
    return f"""
        define internal void @enter_{name}(ptr %all) {{
          {loads}
          call void @{name}({", ".join(f"{type} %value{n}" for n, type in enumerate(types))})
          ret void
        }}
        @places_{name} = internal constant [{len(places)} x i32]
            [{", ".join(f"i32 {place}" for place in places)}]
        @host_kernel_{name} = constant {{ptr, ptr{", i32" * len(numbers)}}}
            {{ptr @enter_{name}, ptr @places_{name}, {", ".join(f"i32 {int(n)}" for n in numbers)}}}
    """
