"""Blob serialization: images are packed into a blob for each platform, and blobs are embedded.

Making the images is left to each vendor's assembler.
"""

from __future__ import annotations

from gpubuild.api import Artifact, Blob, Registry, Steps, codegen, hookimpl
from gpubuild_serialize.embedding import embed_blobs
from gpubuild_serialize.fatbin import FatbinOptions, pack_fatbin
from gpubuild_serialize.offload_bundle import pack_offload_bundle


def use_single_image(blob: Blob) -> None:
    """Use the platform's one image as the blob."""
    ((_, blob.data),) = blob.images


@hookimpl
def gpubuild_register(registry: Registry) -> None:
    registry.add_tool(codegen.cuda_library_tool("nvfatbin"))


@hookimpl
def gpubuild_serialize(packing: Steps[Blob]) -> None:
    packing.add("fatbin", pack_fatbin, options=FatbinOptions, only="cuda")
    packing.add("offload-bundle", pack_offload_bundle, only="rocm")
    packing.add("spirv-blob", use_single_image, only="spirv")
    packing.add("host-blob", use_single_image, only="cpu")


@hookimpl
def gpubuild_link(steps: Steps[Artifact]) -> None:
    steps.add("embed-blobs", embed_blobs, before="link")
