"""Encodings, bytecode and paths that build like a clean file, and files that are refused."""

import gzip
import io
import os
import random

import pytest

from gpubuild.api import BuildError

CLEAN = """// Größe
func.func @main() {
  %x = arith.constant 7 : i32
  vector.print %x : i32
  return
}
"""
MANIFEST = '# Größe\n[project]\ntargets = ["cpu"]\n[executable.demo]\nsources = ["NAME"]\n'
SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "latin-1": lambda text: text.encode("latin-1"),
    "joined": lambda text: "\n".encode("utf-8-sig") + text.encode("utf-8-sig") + b"\x1a",
}


def bytecode_of(module):
    module.operation.write_bytecode(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("form", SAVED)
def test_an_encoding_makes_no_difference(read, form):
    assert str(read(SAVED[form](CLEAN))) == str(read(CLEAN))


def test_bytecode_and_generic_syntax_make_no_difference(read):
    module = read(CLEAN)
    assert str(read(bytecode_of(module))) == str(module)
    assert str(read(module.operation.get_asm(print_generic_op_form=True))) == str(module)


@pytest.mark.parametrize(
    "env",
    [{}, {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}],
    ids=["utf-8", "ascii"],
)
def test_any_path_builds_in_any_locale(project, env):
    folder, name = "mon 'projet' [é]*", 'src dir/"été" [1]?$x\\.mlir'
    project.write(f"{folder}/{name}", SAVED["latin-1"](CLEAN))
    project.write(
        f"{folder}/gpubuild.toml", SAVED["utf-16"](MANIFEST.replace('"NAME"', f"'{name}'"))
    )
    assert project.gpubuild("run", "-C", folder, env=env).stdout == "7\n"
    project.write(f"{folder}/{name}", CLEAN.replace("%x :", "%y :"))
    assert (
        f"{name}:4:16: error" in project.gpubuild("build", "-C", folder, env=env, status=1).stderr
    )


def op(text):
    return f"func.func @f(%x: f32) {{\n  {text}\n  return\n}}\n"


@pytest.mark.parametrize(
    ("data", "line", "words"),
    [
        ("", 0, "is empty"),
        ("\ufeff \r\n", 0, "is empty"),
        ("// func.func\n// -----\n", 0, "empty but for comments"),
        (random.Random(0).randbytes(999), 0, "binary data"),
        (bytes(1000), 0, "binary data"),
        (gzip.compress(CLEAN.encode()), 0, "gzip"),
        ("version https://git-lfs", 0, "git lfs pull"),
        (op("tm_tensor.scan %x"), 2, "unknown dialect `tm_tensor`"),
        (op('"stablehlo.abs"(%x) : (f32) -> ()'), 2, "unknown dialect `stablehlo`"),
        (op('%y = "mine.abs"(%x) : (f32) -> f32'), 2, "unknown dialect `mine`"),
        ("func.func private @f(!torch.vtensor<[2],f32>)", 1, "unknown dialect `torch`"),
        ("func.func private @f() attributes {a = #mine.b<1>}", 1, "unknown dialect `mine`"),
        (op("%v = vector.splat %x : vector<4xf32>"), 2, "`vector.broadcast`"),
        (op('"gpu.teleport"() : () -> ()'), 2, "newer version"),
        ("func @f() { return }", 1, "`func.func`"),
        (op("%y = arith.negf\u00a0%x : f32"), 2, "no-break space"),
        (op("%y = arith.negf\u00a0%x : f32").encode("latin-1"), 2, "not valid UTF-8"),
        (("// Größe\n" + op('vector.print str "Größe"')).encode("latin-1"), 3, "not valid UTF-8"),
        ("<<<<<<< ours\n", 1, "merge conflict"),
        ("%c = arith.constant 1 : i32", 1, "outside any function"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_refusal_names_its_cause(refusal, data, line, words):
    found = refusal(data)
    assert (found.position.path, found.position.line) == ("a.mlir", line)
    assert words in f"{found.message} {found.notes} {found.help}"


def test_bytecode_from_another_version_names_it(read, refusal):
    data = bytecode_of(read(CLEAN))
    newer = data[:4] + bytes([99]) + b"MLIR29.0.0" + data[data.index(b"\0") :]
    assert "written by MLIR 29.0.0" in refusal(newer).message
    assert "cut short" in refusal(data[:-30]).message
    assert "unknown dialect `vectxr`" in refusal(data.replace(b"vector", b"vectxr")).message


def test_damaged_bytecode_never_ends_the_process(read):
    data, chance, refused = bytecode_of(read(CLEAN)), random.Random(0), 0
    for _ in range(25):
        damaged = bytearray(data)
        damaged[chance.randrange(16, len(data) - 60)] = chance.randrange(256)
        try:
            read(bytes(damaged))
        except BuildError as error:
            assert error.diagnostic.position.path.endswith(".mlir")
            refused += 1
    assert refused > 10


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("module {" * 5000 + "}" * 5000, "nested too deeply"),
        ("#a = " + "[" * 100_000, "nested too deeply"),
        ("!t = " + "tuple<() -> " * 50_000, "nested too deeply"),
        ("#m = affine_map<(d) -> (" + "(" * 50_000, "nested too deeply"),
        ("#m = affine_map<(d) -> (" + "-" * 50_000, "too long"),
        ("#m = affine_map<(d) -> (d" + " mod 7 + (d)" * 50_000, "too long"),
        ("#a0 = 1 " + "".join(f"#a{n + 1} = [#a{n}] " for n in range(50_000)), "nested too deeply"),
    ],
    ids=["regions", "attributes", "types", "parentheses", "signs", "terms", "aliases"],
)
def test_nesting_past_the_limit_is_refused(refusal, text, words):
    found = refusal(f'// "{"(" * 900}\n\n{text}')
    assert words in found.message and found.position.line == 3


def test_nesting_up_to_the_limit_builds(project):
    body = "vector.print %x : i32\n"
    for _ in range(495):
        body = f"scf.execute_region no_inline {{\n{body}scf.yield }}\n"
    text = 'attributes {note = "' + "(" * 999 + '"} {'
    source = CLEAN.replace("vector.print %x : i32\n", body).replace("() {", f"() {text}")
    assert project.run(source).stdout == "7\n"


def test_a_huge_file_is_refused_unread(project):
    os.truncate(project.write("main.mlir", CLEAN), 3 << 30)
    assert "the limit is 2 GiB" in project.gpubuild("run", "main.mlir", status=1).stderr
    os.truncate(project.write("gpubuild.toml", MANIFEST), 3 << 30)
    assert "the limit is 1 MiB" in project.gpubuild("build", status=2).stderr


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('name\u00a0= "a"', "no-break space"),
        ("name = \u201ca\u201d", "left double quotation mark"),
        ("```", "Markdown"),
        ('plugins = ["tools\\mine.py"]', "write paths with `/`"),
        ("#\u2028\n" * 9000 + "job-timeout = 0", "gpubuild.toml:9002:1:"),
    ],
    ids=["space", "quotes", "fence", "backslash", "long"],
)
def test_a_mistake_in_a_manifest_names_its_cause(project, line, words):
    project.write("gpubuild.toml", f"[project]\n{line}\n")
    assert words in project.gpubuild("build", status=2).stderr
