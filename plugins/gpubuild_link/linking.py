"""Running the system's linker."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from gpubuild.api import Artifact, BuildError, option
from gpubuild_link.tables import blob_assembly, blobs_of

_LIBRARIES = ("-Wl,--as-needed", "-lm", "-ldl", "-lpthread")
_UNDEFINED = re.compile(r"undefined (?:reference to [`']|symbol: )([^'\n]+)")


@dataclass(frozen=True)
class LinkOptions:
    strip: bool = option(False, "Leave out the symbols that only debuggers and profilers use.")


def link(artifact: Artifact, options: LinkOptions) -> None:
    """Link the artifact, with nothing visible in it but its exports."""
    blobs = blobs_of(artifact)
    objects = [source.object for source in artifact.sources]
    objects += [blob.data for blob in blobs if blob.section is None]
    objects += artifact.objects.values()
    inputs = {f"{index}.o": data for index, data in enumerate(objects)}
    inputs["blobs.s"] = blob_assembly(artifact).encode()
    with artifact.cc.folder(inputs | {b.symbol: b.data for b in blobs if b.section}) as folder:
        try:
            _run_linker(artifact, options, folder, list(inputs))
        except BuildError as error:
            _explain(artifact, error)
        else:
            artifact.outputs["binary"] = (folder / "output").read_bytes()


def _run_linker(artifact: Artifact, options: LinkOptions, folder: Path, inputs: list[str]) -> None:
    cc = artifact.cc
    if artifact.kind in ("executable", "shared"):
        flags = ["-Wl,--gc-sections,-z,noexecstack", *(["-s"] if options.strip else [])]
        if artifact.kind == "shared":
            # It is never unmapped, since threads and thread-local state outlive a dlclose.
            flags += ["-shared", "-Wl,-z,defs,-z,nodelete,--exclude-libs,ALL"]
            flags += ["-Xlinker", f"-soname={artifact.file_name}"]
        cc.link(folder, "-pipe", *flags, *inputs, *_LIBRARIES, "-o", "output")
        return
    # One object whose inner names are local, so that two such libraries can share a program.
    name = "output" if artifact.kind == "object" else "library.o"
    cc.run(folder, "cc", "-pipe", "-r", "-nostdlib", *inputs, "-o", name)
    stripping = ["--strip-unneeded"] if options.strip else []
    cc.run(folder, "objcopy", "--localize-hidden", *stripping, name)
    if artifact.kind == "static":
        cc.run(folder, "ar", "rcsD", "output", name)


def _explain(artifact: Artifact, error: BuildError) -> None:
    """Report each symbol that the linker could not find at its declaration, or else its failure."""
    missing = set(_UNDEFINED.findall("\n".join(error.diagnostic.notes)))
    symbols = [symbol for source in artifact.sources for symbol in source.symbols]
    declarations = [s for s in symbols if missing & {s.name, f"_mlir_ciface_{s.name}"}]
    for symbol in declarations:
        message = f"`{symbol.name}` is declared, but nothing in {artifact.name} defines it"
        help = "add the source that defines it; a private definition serves only its own file"
        artifact.report(BuildError(message, at=symbol.position, help=help))
    if not declarations:
        artifact.report(error)
