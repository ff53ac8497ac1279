"""The call of the system's linker, and its failures as diagnostics."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from gpubuild.api import Artifact, BuildError, frozen, option

_LIBRARIES = ("-Wl,--as-needed", "-lm", "-ldl", "-lpthread")
_FIRST_WINS = "-Wl,--allow-multiple-definition"
_UNDEFINED = re.compile(r"undefined (?:reference to [`']|symbol: )([^'\n]+)")
_NOT_FOUND = re.compile(r"(?:cannot find|unable to find library) -l([^\s:]+)")


@frozen
class LinkOptions:
    strip: bool = option(False, "Leave out the symbols that only debuggers and profilers use.")


def link(artifact: Artifact, options: LinkOptions) -> None:
    """Link the artifact, with nothing visible in it but its exports."""
    objects = [source.object for source in artifact.sources]
    objects += artifact.embedding.objects
    objects += artifact.objects.values()
    inputs = {f"{index}.o": data for index, data in enumerate(objects)}
    inputs["blobs.s"] = artifact.embedding.assembly.encode()
    user = artifact.user_code
    user_objects = {f"user{index}.o": data for index, data in enumerate(user.objects)}
    spare = {f"spare{index}.o": data for index, data in enumerate(user.spare_objects)}
    libraries = {f"lib{index}/{name}": data for index, (name, data) in enumerate(user.libraries)}
    files = inputs | user_objects | spare | libraries
    borrowed = [*spare, *[*user_objects][user.own_objects :], *[*libraries][user.own_libraries :]]

    def run_linker() -> bytes:
        with artifact.cc.folder(files) as folder:
            if artifact.kind in ("executable", "shared"):
                others = [*user_objects, *_archive(artifact, folder, spare), *_by_name(libraries)]
                _link_final(artifact, options, folder, [*inputs, *others])
            else:
                static = [name for name in libraries if name.endswith((".a", ".o"))]
                ours = [*inputs, *spare, *([_FIRST_WINS] if spare else [])]
                users = [*user_objects, *static]
                inner = _borrowed_names(artifact, folder, [*spare, *users], borrowed)
                _link_relocatable(artifact, options, folder, ours, users, inner)
            return (folder / "output").read_bytes()

    digests = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    key = artifact.kind, artifact.file_name, options, user.link_flags, user.has_cxx, digests
    try:
        linked = artifact.cached(f"link {key} {borrowed} {user.fingerprint}", run_linker)
    except BuildError as error:
        _report_failure(artifact, error)
    else:
        artifact.outputs["binary"] = artifact.embedding.fill(linked)


def _archive(artifact: Artifact, folder: Path, objects: Collection[str]) -> list[str]:
    if not objects:
        return []
    artifact.cc.run(folder, "ar", "rcsD", "spare.a", *objects)
    return ["spare.a", _FIRST_WINS]  # one of them may have a `main`


def _by_name(libraries: Iterable[str]) -> Iterator[str]:
    """A shared library with no soname would be recorded by its path, if it were given by that."""
    for folder, _, name in (path.partition("/") for path in libraries):
        yield from (f"-L{folder}", f"-l:{name}")


def _link_final(artifact: Artifact, options: LinkOptions, folder: Path, inputs: list[str]) -> None:
    flags = ["-Wl,--gc-sections,-z,noexecstack", *(["-s"] if options.strip else [])]
    if artifact.kind == "shared":
        # It is never unmapped, since threads and thread-local state outlive a dlclose.
        flags += ["-shared", "-Wl,-z,defs,-z,nodelete,--exclude-libs,ALL,-Bsymbolic-functions"]
        flags += ["-Xlinker", f"-soname={artifact.file_name}"]
    user = artifact.user_code
    arguments = ["-pipe", *flags, *inputs, *user.link_flags, *_LIBRARIES, "-o", "output"]
    artifact.cc.link(folder, *arguments, cxx=user.has_cxx)


def _borrowed_names(
    artifact: Artifact, folder: Path, files: list[str], borrowed: list[str]
) -> list[str]:
    """The strong symbols that only the C of dependencies defines. Weak ones cannot clash."""

    def defined(files: list[str]) -> set[str]:
        listed = artifact.cc.run(folder, "nm", "-gP", "--defined-only", *files) if files else ""
        return set(re.findall(r"^(\S+) [BDGRSTi] ", listed, re.MULTILINE))

    names = defined([file for file in files if file in borrowed])
    return sorted(names and names - defined([file for file in files if file not in borrowed]))


def _link_relocatable(
    artifact: Artifact,
    options: LinkOptions,
    folder: Path,
    ours: list[str],
    users: list[str],
    inner: list[str],
) -> None:
    """One object whose inner names are local, so that two such libraries can share a program."""
    cc, name = artifact.cc, "output" if artifact.kind == "object" else "library.o"
    cc.run(folder, "cc", "-pipe", "-r", "-nostdlib", *ours, "-o", name)
    stripping = ["--strip-unneeded"] if options.strip else []
    cc.run(folder, "objcopy", "--localize-hidden", *stripping, name)
    if users:  # only now, since C++ has hidden names that all objects of a program must share
        (folder / name).rename(folder / "ours.o")
        cc.run(folder, "cc", "-r", "-nostdlib", "ours.o", *users, "-o", name)
    if inner:
        (folder / "inner.txt").write_text("".join(f"{symbol}\n" for symbol in inner))
        cc.run(folder, "objcopy", "--localize-symbols=inner.txt", name)
    if artifact.kind == "static":
        cc.run(folder, "ar", "rcsD", "output", name)


def _report_failure(artifact: Artifact, error: BuildError) -> None:
    """Report each symbol that the linker could not find at its declaration, or else its failure."""
    output = "\n".join(error.diagnostic.notes)
    if library := _NOT_FOUND.search(output):
        raise BuildError(
            f"{artifact.name} links the library `{library[1]}`, which the linker cannot find",
            notes=[f"it looked for lib{library[1]}.so and lib{library[1]}.a"],
            help="install it, give its file in `libraries`, or its folder as -L in `link-flags`",
        )
    missing = set(_UNDEFINED.findall(output))
    symbols = [symbol for source in artifact.sources for symbol in source.symbols]
    declarations = [
        s for s in symbols if not s.defined and missing & {s.name, f"_mlir_ciface_{s.name}"}
    ]
    for symbol in declarations:
        message = f"`{symbol.name}` is declared, but nothing in {artifact.name} defines it"
        help = (
            "add the source that defines it, or its library to `depends`; "
            "a private definition serves only its own file"
        )
        artifact.report(BuildError(message, at=symbol.position, help=help))
    if "main" in missing:
        help = "define it in C or in MLIR, or set `entry`"
        artifact.report(BuildError(f"{artifact.name} has no `main` to start in", help=help))
    elif not declarations:
        artifact.report(error)
