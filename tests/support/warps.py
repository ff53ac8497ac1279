"""Libraries of small kernels, each of one block, that tests call with NumPy's arrays."""

from support.modules import load_on_cpu
from support.projects import Project

SHARED = "#gpu.address_space<workgroup>"


def kernel(name, arguments, body, threads=32, shared=""):
    """A function that runs `body`, in which `%t` is the thread and `%cN` the index N."""
    constants = "\n".join(f"%c{n} = arith.constant {n} : index" for n in (0, 1, 2, 4, 8, 16, 32))
    return f"""func.func @{name}({arguments}) {{
      {constants}
      %threads = arith.constant {threads} : index
      gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
          threads(%t, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1)
          {f"workgroup({shared})" if shared else ""} {{
        {body}
        gpu.terminator
      }}
      return
    }}
    """


def build_library(folder, kernels, *flags, targets=("cpu", "sm_80")):
    """Returns its Python module, on the cpu device."""
    project = Project(folder)
    flags = ("--python", "warps.py", *flags)
    project.compile("".join(kernels), *flags, output="libwarps.so", targets=targets)
    return load_on_cpu(project / "warps.py")
