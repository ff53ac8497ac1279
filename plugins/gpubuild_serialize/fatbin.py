"""NVIDIA's fatbin, which holds a group's cubin or PTX for every target."""

from __future__ import annotations

from gpubuild.api import Blob, codegen, frozen, option


@frozen
class FatbinOptions:
    compress: bool = option(False, "Compress fatbins, for a smaller artifact that loads slower.")


def pack_fatbin(blob: Blob, options: FatbinOptions) -> None:
    """Put the cubins and the PTX into one fatbin."""
    nvfatbin = codegen.cuda_library("nvfatbin")
    flags = ["-compress=true", "-compress-all"] if options.compress else ["-compress=false"]
    if options.compress and any(target.chip.startswith("compute_") for target, _ in blob.images):
        flags.append("-compress-mode=speed")  # PTX is for old drivers too, which have only LZ4
    handle = nvfatbin.create(flags, len(flags))
    try:
        for target, data in blob.images:
            kind, _, architecture = target.chip.partition("_")
            if kind == "compute":
                nvfatbin.add_ptx(handle, data + b"\0", len(data) + 1, architecture, "kernels", "")
            else:
                nvfatbin.add_cubin(handle, data, len(data), architecture, "kernels")
        fatbin = bytearray(nvfatbin.size(handle))
        nvfatbin.get(handle, fatbin)
    finally:
        nvfatbin.destroy(handle)
    blob.data = bytes(fatbin)
