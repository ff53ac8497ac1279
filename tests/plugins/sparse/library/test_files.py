"""The reader behind `sparse_tensor.new` and the writer behind `sparse_tensor.out`."""

import gzip
import io
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from support import cbuild

TYPES = ("", "f64", "f32", "f16", "bf16", "i64", "i32", "i16", "i8", "c128", "c64")
REAL = "%%MatrixMarket matrix coordinate real general\n"


def blocks(rows, columns):
    """The levels of BSR, as the sparsifier encodes them."""
    sizes = (rows, columns)
    return [part << 60 | sizes[axis] << 20 | axis for part in (1, 2) for axis in (0, 1)]


@pytest.fixture
def read(tmp_path):
    core, sparse = cbuild.RUNTIME / "c", cbuild.RUNTIME.with_name("gpubuild_sparse") / "c"
    sources = [Path(__file__).with_name("read_file.c"), *sorted(sparse.glob("*.c"))]
    program = cbuild.build([*sources, core / "sparse/numbers.c"], sanitizer="address")

    def read(content, type="f64", *, name="a.mtx", bits=64, shape=(0, 0), levels=None, **options):
        """The sizes, entries and sortedness; or the message of a failure."""
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        lists = (" ".join(map(str, each)) for each in (shape, levels or range(len(shape))))
        out = [tmp_path / options.pop("out")] if "out" in options else []
        environment = {"TENSOR0": tmp_path / name, "LC_ALL": "C"} | options
        done = cbuild.run(program, TYPES.index(type), bits, *lists, *out, **environment)
        if done.returncode:
            assert done.returncode == 1 and "\n" not in done.stderr, done.stderr
            return done.stderr.removeprefix(f"{tmp_path}/")
        (*sizes, is_sorted), *lines = (line.split() for line in done.stdout.splitlines())
        number = int if type.startswith("i") else complex
        entries = {tuple(map(int, line[:-1])): number(line[-1]) for line in lines}
        assert len(entries) == len(lines)
        assert (is_sorted == "1") == (list(entries) == sorted(entries))
        return tuple(map(int, sizes)), entries

    return read


def as_scipy_reads(text):
    matrix = scipy.sparse.coo_array(scipy.io.mmread(io.BytesIO(text.encode())))
    matrix.sum_duplicates()
    places = zip(matrix.row.tolist(), matrix.col.tolist(), strict=True)
    return matrix.shape, dict(zip(places, matrix.data.tolist(), strict=True))


def random_file(kind, field, symmetry):
    random = np.random.default_rng(7)
    rows, columns = (5, 7) if symmetry == "general" else (6, 6)
    lowest = {"general": -columns, "skew-symmetric": 1}.get(symmetry, 0)
    places = [(i, j) for j in range(columns) for i in range(rows) if i - j >= lowest]
    if kind == "coordinate":  # unsorted, and with repeats
        places = [places[index] for index in random.integers(len(places), size=25)]
    lines = [f"%%MatrixMarket matrix {kind} {field} {symmetry}"]
    lines += [f"{rows} {columns} {len(places) if kind == 'coordinate' else ''}".strip()]
    for i, j in places:
        words = [i + 1, j + 1] if kind == "coordinate" else []
        parts = random.integers(-3, 4, size={"pattern": 0, "complex": 2}.get(field, 1))
        words += list(parts if field == "integer" else parts / 8)
        lines.append(" ".join(map(str, words)))
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric", "hermitian"])
def test_every_kind_of_matrix_market_file_reads_as_in_scipy(read, symmetry):
    kinds = [(k, f) for k in ("coordinate", "array") for f in ("real", "integer", "complex")]
    for kind, field in [*kinds, ("coordinate", "pattern")]:
        text = random_file(kind, field, symmetry)
        type = {"complex": "c128", "real": "f64"}.get(field, "i32")
        assert read(text, type) == as_scipy_reads(text), (kind, field)


def test_files_read_as_people_save_them(read):
    text = "\ufeff%%matrixmarket MATRIX Coordinate Real GENERAL \r\n% é\r\n\r\n 2\t3 2\r\n"
    text += "2 3 +1.5E1\r\n\r\n% between\r\n1 1 -.25"
    assert read(text) == ((2, 3), {(0, 0): -0.25, (1, 2): 15})
    assert read(REAL + "3 4 0\n") == ((3, 4), {})
    assert read(REAL + "0 0 0") == ((0, 0), {})


@pytest.mark.skipif(not shutil.which("localedef"), reason="needs localedef")
def test_a_decimal_comma_in_the_locale_changes_nothing(read, tmp_path):
    numbers = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'
    (tmp_path / "source").write_text(numbers)
    command = ["localedef", "-c", "-i", tmp_path / "source", tmp_path / "comma"]
    subprocess.run(command, capture_output=True, check=False)
    if not (tmp_path / "comma/LC_NUMERIC").exists():
        pytest.skip("localedef cannot make a locale here")
    locale = {"LOCPATH": tmp_path, "LC_ALL": "", "LANG": "C", "LC_NUMERIC": "comma"}
    locale["ASAN_OPTIONS"] = "detect_leaks=0"  # glibc keeps its copy of LOCPATH
    assert read(REAL + "1 1 1\n1 1 2.5\n", "c128", out="b.mtx", **locale)[1] == {(0, 0): 2.5}
    assert (tmp_path / "b.mtx").read_text().endswith("1 1 2.5 0\n")


def test_values_are_rounded_to_the_tensors_type(read):
    random = np.random.default_rng(3)
    values = [*random.normal(size=200) * 10.0 ** random.integers(-9, 6, 200), 65520, 2049, 0]
    text = REAL + f"1 {len(values)} {len(values)}\n"
    text += "".join(f"1 {at} {float(value)!r}\n" for at, value in enumerate(values, 1))
    with np.errstate(over="ignore"):
        for type, dtype in [("f16", np.float16), ("f32", np.float32), ("c64", np.complex64)]:
            assert list(read(text, type)[1].values()) == np.array(values).astype(dtype).tolist()
    assert read(REAL + "1 2 2\n1 1 257\n1 2 259", "bf16")[1] == {(0, 0): 256, (0, 1): 260}
    assert read(REAL + f"1 1 1\n1 1 {2**63 - 1}", "i64")[1] == {(0, 0): 2**63 - 1}


def test_coordinates_follow_the_levels(read):
    text = REAL + "4 600 2\n4 1 1\n1 600 2\n"
    assert read(text, levels=[1, 0])[1] == {(0, 3): 1, (599, 0): 2}
    assert read(text, levels=blocks(2, 3), bits=8)[1] == {(1, 0, 1, 0): 1, (0, 199, 0, 2): 2}


def test_frostt_reads_with_and_without_its_sizes(read):
    entries, expected = "2 1 3 1.5\n1 1 1 2\n2 1 3 1\n", {(0, 0, 0): 2, (1, 0, 2): 2.5}
    tensor = {"name": "a.tns", "shape": (0, 0, 0)}
    assert read("# made up\n3 3\n4 5 6\n" + entries, **tensor) == ((4, 5, 6), expected)
    assert read(entries, **tensor) == ((2, 1, 3), expected)
    assert read(entries, name="a.tns", shape=(0, 9, 0)) == ((2, 9, 3), expected)
    assert read("1 1\n5\n2 7\n", name="a.tns", shape=(0,)) == ((5,), {(1,): 7})
    assert read("1 1\n2 7\n", name="a.tns", shape=(0,)) == ((2,), {(0,): 1, (1,): 7})


@pytest.mark.parametrize("name", ["b.mtx", "b.tns"])
def test_a_written_file_reads_back_exactly(read, tmp_path, name):
    text = REAL.replace("real", "complex") + "3 4 2\n3 1 0.1 1e-300\n1 4 -7 0.30000000000000004\n"
    first = read(text, "c128", out=name)
    assert read(None, "c128", name=name) == first
    if name.endswith(".mtx"):
        assert as_scipy_reads((tmp_path / name).read_text()) == first


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (None, {}, "a.mtx: cannot open the file: No such file"),
        (None, {"TENSOR0": ""}, "set TENSOR0 to the path"),
        (None, {"name": "."}, "cannot read the file: Is a directory"),
        ("", {}, "a.mtx:1: expected `%%MatrixMarket`"),
        ("2 2 1\n1 1 1\n", {}, "a.mtx:1: expected `%%MatrixMarket`, not `2`"),
        (gzip.compress(REAL.encode(), mtime=0), {}, "a.mtx:1: the file is compressed"),
        (REAL.encode("utf-16"), {}, "a.mtx:1: the file is not ASCII or UTF-8"),
        (REAL.replace("real", "float"), {}, "a.mtx:1: expected `real`, `integer`"),
        (REAL.replace("real", "complex"), {}, "a.mtx:1: the values are complex"),
        (REAL, {"shape": (0, 0, 0)}, "a.mtx:1: the file has 2 dimensions, and the tensor 3"),
        (REAL + "% only\n", {}, "a.mtx:2: the file ends before its sizes"),
        (REAL + "2 -2 0\n", {}, "a.mtx:2: expected the size of a dimension, not `-2`"),
        (REAL + "2 3 0\n", {"shape": (2, 4)}, "a.mtx:2: dimension 1 has size 3, and the tensor's"),
        (REAL + "2 3 0\n", {"levels": blocks(2, 2)}, "a.mtx:2: dimension 1 has size 3, which"),
        (REAL.replace("general", "symmetric") + "2 3 0", {}, "a.mtx:2: a symmetric matrix must be"),
        (REAL + f"2 2 {10**18}\n1 1 1\n", {}, f"a.mtx:3: the file should have {10**18} entries"),
        (REAL + "2 2 1\n1 1 1\n2 2 1\n", {}, "a.mtx:4: the file should have 1 entries, and has"),
        (REAL + "2 2 1\n0 1 1\n", {}, "a.mtx:3: indices start at 1"),
        (REAL + "2 2 1\n\n1 3 1\n", {}, "a.mtx:4: index 3 is past dimension 1, which has size 2"),
        (REAL + "0 0 1\n1 1 1\n", {}, "a.mtx:3: index 1 is past dimension 0"),
        (REAL + f"2 2 1\n{10**20} 1 1\n", {}, "a.mtx:3: expected an index"),
        (REAL + "2 2 2\n1 1\n2 2 1\n", {}, "a.mtx:3: expected a value, but the line ends"),
        (REAL + "2 2 1\n1 1 1,5\n", {}, "a.mtx:3: expected a value, not `1,5`"),
        (REAL + "2 2 1\n1 1 1 2\n", {}, "a.mtx:3: expected the end of the line, not `2`"),
        (REAL + "2 2 1\n1 1 1.5\n", {"type": "i32"}, "a.mtx:3: expected an integer"),
        (REAL + "2 2 1\n1 1 256\n", {"type": "i8"}, "a.mtx:3: the value 256 does not fit i8"),
        (REAL + "1 300 2\n1 257 1\n1 256 1", {"bits": 8}, "a.mtx:3: index 257 is too wide"),
        ("1 1 1\n1 1\n", {"name": "a.tns"}, "a.tns:2: expected a value"),
        (REAL + "1 1 0", {"type": "c128", "out": "no/b.mtx"}, "b.mtx: cannot write the file"),
    ],
    ids=lambda value: value if isinstance(value, str) and ": " in value else "",
)
def test_a_bad_file_is_refused_at_its_line(read, content, options, message):
    assert message in read(content, **options)


def test_a_program_reads_a_file_and_writes_it_back(project):
    source = """
        #CSC = #sparse_tensor.encoding<{
          map = (i, j) -> (j : dense, i : compressed), crdWidth = 16 }>
        func.func private @getTensorFilename(index) -> !llvm.ptr
        func.func @main() {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %from = call @getTensorFilename(%c0) : (index) -> !llvm.ptr
          %to = call @getTensorFilename(%c1) : (index) -> !llvm.ptr
          %a = sparse_tensor.new %from : !llvm.ptr to tensor<?x?xf32, #CSC>
          sparse_tensor.out %a, %to : tensor<?x?xf32, #CSC>, !llvm.ptr
          return
        }"""
    project.compile(source)
    project.write("a.mtx", text := random_file("coordinate", "real", "symmetric"))
    project.execute(env={"TENSOR0": "a.mtx", "TENSOR1": "b.mtx"})
    assert as_scipy_reads((project / "b.mtx").read_text()) == as_scipy_reads(text)
    project.write("a.mtx", REAL + "2 2 1\n3 1 1\n")
    done = project.execute(env={"TENSOR0": "a.mtx", "TENSOR1": "b.mtx"}, status=1)
    assert "a.mtx:3: index 3 is past dimension 0" in done.stderr
