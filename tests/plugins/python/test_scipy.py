import numpy as np
import pytest
from scipy import sparse

from support.projects import Project

BLOCKS = [
    "i floordiv 2 : dense, j floordiv 3 : compressed",
    "j floordiv 3 : dense, i floordiv 2 : compressed",
]
INSIDE = ["i mod 2 : dense, j mod 3 : dense", "j mod 3 : dense, i mod 2 : dense"]
LEVELS = {
    "csr": "(i : dense, j : compressed), posWidth = 32, crdWidth = 8",
    "csc": "(j : dense, i : compressed)",
    "coo": "(i : compressed(nonunique), j : singleton)",
    "coo_columns": "(j : compressed(nonunique), i : singleton(soa))",
    **{f"bsr_{a}{b}": f"({BLOCKS[a]}, {INSIDE[b]})" for a in (0, 1) for b in (0, 1)},
    "dcsr": "(i : compressed, j : compressed)",
}
FUNCTION = """
!{name} = tensor<?x?xf32, #sparse_tensor.encoding<{{ map = (i, j) -> {levels} }}>>
func.func @{name}(%a: !{name}) -> (tensor<?x?xf32>, !{name}) {{
  %dense = sparse_tensor.convert %a : !{name} to tensor<?x?xf32>
  return %dense, %a : tensor<?x?xf32>, !{name}
}}
"""
DENSE = (np.arange(24, dtype=np.float32).reshape(4, 6) % 5) * np.float32([1, 1, 0, 0, 0, 1])
DENSE[2:, :3] = 0


@pytest.fixture(scope="module")
def library(tmp_path_factory, load):
    project = Project(tmp_path_factory.mktemp("scipy"))
    source = "".join(FUNCTION.format(name=name, levels=levels) for name, levels in LEVELS.items())
    project.compile(source, "--python=matrices.py", output="libmatrices.so")
    return load(project / "matrices.py")


@pytest.mark.parametrize("name", [name for name in LEVELS if name != "dcsr"])
def test_each_format_goes_in_and_comes_out_on_the_host_and_on_the_device(library, name):
    matrix = sparse.coo_array(DENSE)
    matrix = matrix.tobsr((2, 3)) if name.startswith("bsr") else matrix.asformat(name[:3])
    dense, same = getattr(library, name)(matrix)
    assert same.format == matrix.format
    assert dense.tolist() == same.toarray().tolist() == DENSE.tolist()
    _, kept = getattr(library, name)(library.rt.to_device(matrix))
    assert isinstance(kept, library.rt.DeviceMatrix)
    dense, kept = getattr(library, name)(kept)
    assert dense.numpy().tolist() == kept.scipy().toarray().tolist() == DENSE.tolist()


def test_entries_are_sorted_and_summed_in_a_copy(library):
    values = np.float32([1, 2, 4])
    matrix = sparse.csr_matrix((values, [2, 0, 2], [0, 3]), (1, 3))
    assert library.csr(matrix)[0].tolist() == [[2, 0, 5]]
    assert matrix.indices.tolist() == [2, 0, 2]
    entries = sparse.coo_array((values, ([0, 0, 0], [2, 0, 2])), (1, 3))
    assert library.coo_columns(entries)[0].tolist() == [[2, 0, 5]]


def test_any_format_passes_as_its_parts(library):
    parts = (2, 2, np.int64([1]), np.int64([0, 1]), np.int64([0]), np.float32([7]))
    dense, same = library.dcsr(parts)
    assert dense.tolist() == [[0, 0], [7, 0]]
    assert [np.asarray(part).tolist() for part in same] == [2, 2, [1], [0, 1], [0], [7]]


def test_a_wrong_matrix_is_refused_by_name(library):
    outside = sparse.csr_array((np.float32([1]), [5], [0, 1]), (1, 3))
    for value, error, said in [
        (sparse.csc_array(DENSE), TypeError, r"convert it with \.tocsr\(\)"),
        (sparse.csr_array(DENSE, dtype=float), TypeError, "dtype float32, but has float64"),
        (DENSE, TypeError, "must be a SciPy csr matrix"),
        (sparse.eye_array(300, dtype=np.float32, format="csr"), OverflowError, "from 0 to 255"),
        (outside, ValueError, "below 3"),
    ]:
        with pytest.raises(error, match=f"csr: .*arg0.*{said}"):
            library.csr(value)
    with pytest.raises(ValueError, match="must be < 3"):
        library.rt.to_device(outside)
    with pytest.raises(ValueError, match=r"blocks of \(2, 3\)"):
        library.bsr_00(sparse.bsr_array(DENSE, blocksize=(2, 2)))
