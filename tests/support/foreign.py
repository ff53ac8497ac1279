"""MLIR that declares and launches foreign kernels, and the errors that a build gives for it."""

import json

from support.projects import Project

HEADER = ".version 8.0\n.target {}\n.address_size 64\n"


def ptx(target="sm_80", name="k", parameters="", directives="", body=""):
    entry = f".visible .entry {name}({parameters}) {directives}"
    return f"{HEADER.format(target)}{entry} {{\n{body}\nret;\n}}\n"


def declare(module, *kernels):
    """Each kernel, as `name(types)`, is on a line of its own, from the second on."""
    lines = (f"  func.func private @{kernel} attributes {{gpu.kernel}}\n" for kernel in kernels)
    return f'gpu.module @"{module}" {{\n{"".join(lines)}}}\n'


def launch(kernel, arguments="", *, blocks="%c1", threads="%c1", more=""):
    sizes = f"blocks in ({blocks}, %c1, %c1) threads in ({threads}, %c1, %c1)"
    return f"gpu.launch_func {kernel} {sizes} {more} {f'args({arguments})' if arguments else ''}"


def host(modules, *lines, signature="@f()"):
    """`modules` keep their line numbers."""
    sizes = " ".join(f"%c{size} = arith.constant {size} : index" for size in (1, 2, 32, 64))
    body = "\n".join([f"func.func {signature} {{ {sizes}", *lines, "return } }\n"])
    return f"module attributes {{gpu.container_module}} {{ {modules}{body}"


def binary(name, *objects):
    texts = ("".join(f"\\{byte:02X}" for byte in data) for data in objects)
    listed = ", ".join(f'#gpu.object<#nvvm.target, "{text}">' for text in texts)
    return f"gpu.binary @{name} [{listed}]\n"


def manifest(project: Project, *sources, targets=("sm_80",), more=""):
    head = f'[project]\nname = "p"\ntargets = {json.dumps(targets)}\n'
    project.write("gpubuild.toml", f"{head}[library.k]\nsources = {json.dumps(sources)}\n{more}")


def events(project: Project, kind, *arguments, status=0):
    printed = project.gpubuild(*arguments, "--message-format=json", status=status).stdout
    return [event for event in map(json.loads, printed.splitlines()) if event["event"] == kind]


def errors(project: Project, *flags, command="check"):
    """As `path:line: message`."""
    found = events(project, "diagnostic", command, *flags, status=1)
    return [f"{e['path']}:{e['line']}: {e['message']}" for e in found if e["severity"] == "error"]
