"""Any text gives a blob or a PtxError."""

import random
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

import gpubuild_cpu
from gpubuild_cpu.ptx.lexer import MAX_BYTES
from gpubuild_cpu.ptx.syntax import BITS, PtxError
from gpubuild_cpu.translation import Entry, translate
from gpubuild_cpu.translator.arithmetic import OPERATIONS
from support import cbuild
from support.foreign import declare, errors, host, launch, manifest, ptx
from support.foreign_kernels import REGISTERS, entry, module
from support.ptx_instructions import GROUPS, width

PLUGIN = Path(gpubuild_cpu.__file__).parent
SEED = Path(__file__).with_name("seed.ptx").read_text()
TOKEN = re.compile(r"\.?[%\w:]+|\s+|.")
ODD = ("0", "-1", "1e999", "9" * 20, "4294967295", "{}", "()", "_", '"', "/*", "\0", "٣")
WORDS = sorted({*TOKEN.findall(SEED), *ODD, *(f".{type}" for type in BITS)})


def blob(text):
    return translate(text, [Entry("k", is_foreign=True)])


def refusal(text):
    with pytest.raises(PtxError) as caught:
        blob(text)
    return caught.value


def mutate(rng, text, words):
    """Mostly a token gives way to one of its kind, so that the text gets past the parser."""
    tokens = TOKEN.findall(text)
    for _ in range(rng.choice((1, 1, 2))):
        at = rng.choice([n for n, token in enumerate(tokens) if token.strip()] or [0])
        alike = [word for word in words if word[0] == tokens[at][:1]] or words
        other = rng.choice(rng.choice((alike, alike, words)))
        tokens[at] = rng.choice(("", other, other, other, tokens[at] + other))
    return "".join(tokens)


def test_a_mutated_module_is_translated_or_refused():
    rng, accepted = random.Random(0), 0
    for _ in range(200):
        with suppress(PtxError):
            accepted += bool(blob(mutate(rng, SEED, WORDS)))
    assert blob(SEED) and accepted > 20


def test_so_is_a_mutated_instruction():
    rng, accepted = random.Random(0), 0
    lines = re.findall(r"(?m)^  ([a-z]\w*\.[^;]*;)", SEED.partition(".entry")[2])
    for case in (case for group in GROUPS for case in group() if "$" not in case.text):
        kinds = ("phhrd"[(1, 8, 16, 32, 64).index(width(type))] for type in case.types.split())
        lines += [f"{case.text} {', '.join(f'%{kind}1' for kind in kinds)};"] * (rng.random() < 0.1)
    words = sorted({*WORDS, *TOKEN.findall(" ".join(lines))})
    start = f"{REGISTERS} .shared .b64 full, dynamic[];"
    for line in rng.choices(lines, k=1500):
        with suppress(PtxError):
            accepted += bool(blob(ptx(body=start + mutate(rng, line, words))))
    assert accepted > 50


@pytest.mark.parametrize(
    "body",
    [
        "{" * 999 + "}" * 999,
        *(f"mov.u32 %r0, {a * 999}1{b * 999};" for a, b in ("()", "{}", "[]", "- ")),
        f".global .b8 x[1] = {'{' * 999}1{'}' * 999};",
    ],
    ids=lambda body: body[:20],
)
def test_deep_nesting_is_refused(body):
    assert "nested deeper than the limit of 64" in refusal(module(entry("k", body))).message


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (".global .b8 x[65536][65536]; mov.u64 %a, x;", "larger than the limit of 2 GiB"),
        (".shared .b8 x[300000]; mov.u64 %a, x;", "needs 300,000 bytes of shared memory"),
        (".local .b8 x[600000]; mov.u64 %a, x;", "needs 600,000 bytes of private memory"),
        (".reg .b32 x<99999999999>;", "is too large"),
        (f"mov.f32 %r0, {'1' * 100000}x;", "where an operand belongs"),
    ],
    ids=lambda text: text[:20],
)
def test_what_is_too_large_is_refused(body, message):
    assert message in refusal(module(entry("k", body))).message


def test_a_text_that_is_too_long_is_refused():
    assert "limit of 64 MiB" in refusal(" " * (MAX_BYTES + 1)).message


def test_a_long_chain_of_branches_needs_no_recursion():
    assert blob(ptx(body="".join(f"bra L{n}; L{n}:" for n in range(1100))))


def test_a_kernel_that_reaches_too_many_functions_is_refused():
    functions = (f".func f{n} {{ call f{n + 1}; }}" for n in range(2100))
    assert "limit of 2,000" in refusal(module(*functions, entry("k", "call f0;"))).message


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("tex.1d.v4.f32.s32 {%r0, %r1, %r2, %r3}, [%a, {%t}];", "tex.1d.v4.f32.s32"),
        ("fma.rn.oob.f16 %h0, %h1, %h2, %h3;", "fma.rn.oob.f16"),
        ("vadd4.u32.u32.u32 %r0, %r1, %r2, %r3;", "vadd4.u32.u32.u32"),
        ("vabsdiff4.u32.u32.u32 %r0.b10, %r1, %r2, %r3;", "vabsdiff4.u32.u32.u32"),
        ("cvt.rn.satfinite.e2m3x2.f32 %h0, %r1, %r2;", "cvt.rn.satfinite.e2m3x2.f32"),
        ("multimem.st.u32 [%a], %r0;", "multimem.st.u32"),
        ("{ .reg .b128 x; atom.exch.b128 x, [%a], x; }", "atom.exch.b128"),
        ("{ .reg .b128 x; mov.b128 x, {%a, %b}; }", "mov.b128"),
        ("wgmma.mma_async.sp.sync.aligned.m64n8k32.f16.f16.f16 {%r0, %r1}, %a, %b;", "wgmma"),
        ("cp.async.bulk.tensor.3d.shared::cluster.global.im2col [%a], [%b];", "im2col"),
        ("mov.u32 %r0, %pm0;", "%pm0"),
        ("call elsewhere;", "elsewhere"),
    ],
)
def test_what_the_device_lacks_is_refused_by_name_at_its_line(code, name):
    text = module(entry("k", code))
    error = refusal(text)
    assert name in error.message and text.split("\n")[error.line - 1] == code


@pytest.mark.parametrize("bytes", ["0xFF(y)", "0, 0xFF00(y)", "0xF(1)", "0xFF(y), 0xFF00(y + 1)"])
def test_a_part_of_an_address_is_refused(bytes):
    text = module(f".global .b8 y, x[] = {{{bytes}}};", entry("k", "mov.u64 %a, x;"))
    assert "cannot initialize `x`" in refusal(text).message


def test_a_directive_that_changes_a_launch_is_not_ignored():
    assert ".blocksareclusters" in refusal(ptx(directives=".blocksareclusters")).message


def test_a_build_reports_a_refusal_in_the_source(project):
    project.write("hand.ptx", ptx(body=".reg .b32 x;\nvadd.u32.u32.u32 x, x, x;"))
    project.write("host.mlir", host(declare("hand", "k()"), launch("@hand::@k")))
    manifest(project, "host.mlir", "hand.ptx", targets=("cpu",))
    message = "hand.ptx:6: `vadd.u32.u32.u32` cannot run on the cpu device"
    assert errors(project, command="build") == [message]


def test_the_device_has_each_operation_that_the_translator_may_name():
    files = [p for p in (PLUGIN / "c").rglob("*.c") if "gb_cpu_operation" in p.read_text()]
    files += (PLUGIN / "c" / "arithmetic").glob("*.c")
    flags = *cbuild.FLAGS, "-E", "-P", "-I", cbuild.INCLUDE
    tables = subprocess.run(
        ["cc", *flags, *files], capture_output=True, text=True, check=True
    ).stdout
    rows = dict(re.findall(r'\{"(\w+)",\s*(?:GB_CPU_\w+,\s*\{([^}]*)|\.act)', tables))
    for (stem, bits), widths in OPERATIONS.items():
        assert tuple(map(int, re.findall(r"\d+(?=\))", rows[f"{stem}{bits}"]))) == widths, stem
    python = "".join(path.read_text() for path in PLUGIN.rglob("*.py"))
    actions = re.findall(r'(?:\b(?:act|action|fetch)\(\s*|_leave\(b, |_warpgroup, )"(\w+)"', python)
    formatted = "cluster_arrive cluster_wait call_vprintf call_malloc call_free call_assertfail"
    assert len(re.findall(r'\b(?:act|action|fetch)\(\s*f"', python)) == 2
    assert "await_wgmma" in actions and {*actions, *formatted.split()} <= rows.keys()
