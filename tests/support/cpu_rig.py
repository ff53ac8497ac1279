"""The cpu device's driver under a sanitizer, and blobs of CUDA kernels for it to load."""

import re

from cuda.bindings import nvrtc

from gpubuild_cpu.translation import Entry, translate
from support import cbuild
from support.projects import ROOT

FOLDER = ROOT / "tests/plugins/cpu/c"
DRIVER = ROOT / "plugins/gpubuild_cpu/c"


def build(sanitizer):
    sources = [*sorted(FOLDER.glob("*.c")), *cbuild.sources_of(DRIVER)]
    return cbuild.build(sources, sanitizer=sanitizer, runtime=False)


def translate_cuda(source, folder):
    """Returns the file of the blob, which has all of the source's kernels."""
    _, program = nvrtc.nvrtcCreateProgram(source.read_bytes(), source.name.encode(), 0, [], [])

    def fetch(what):
        data = bytearray(getattr(nvrtc, f"nvrtcGet{what}Size")(program)[1])
        getattr(nvrtc, f"nvrtcGet{what}")(program, data)
        return data.rstrip(b"\0").decode()

    flags = [b"-arch=compute_90a", b"-lineinfo", b"-no-cache"]
    assert not nvrtc.nvrtcCompileProgram(program, len(flags), flags)[0], fetch("ProgramLog")
    ptx = re.sub(r'(\.file\s+\d+\s+")[^"]*/', r"\1", fetch("PTX"))
    entries = [Entry(name, is_foreign=True) for name in re.findall(r"\.entry (\w+)", ptx)]
    blob = folder / f"{source.stem}.blob"
    blob.write_bytes(translate(ptx, entries))
    return blob
