"""The choice between the library and kernels, and what is refused."""

import json
import re

import pytest

from support.sparse_formats import Format


def product(format, op="matvec", shape="8x8"):
    matrix = format.type(shape)
    dense = f"tensor<{'8' if op == 'matvec' else shape}x{format.element}>"
    return f"""
    func.func @{op}_{format}(%a: {matrix}, %x: {dense}, %y: {dense}) -> {dense} {{
      %r = linalg.{op} ins(%a, %x : {matrix}, {dense}) outs(%y : {dense}) -> {dense} // HERE
      return %r : {dense}
    }}"""


def of_two_sparse(op, kind="csr"):
    matrix = Format(kind).type("8x8")
    return f"""
    func.func @{op}(%a: {matrix}, %b: {matrix}) -> {matrix} {{
      %empty = tensor.empty() : {matrix}
      %r = linalg.{op} ins(%a, %b : {matrix}, {matrix}) outs(%empty : {matrix}) -> {matrix} // HERE
      return %r : {matrix}
    }}"""


INSERTION = """
    func.func @insert(%a: {0}, %v: f32, %i: index) -> {0} {{
      %r = tensor.insert %v into %a[%i, %i] : {0} // HERE
      return %r : {0}
    }}""".format(Format("csr").type())


@pytest.mark.parametrize(
    ("source", "setting", "message"),
    [
        (product(Format("csr", "i32")), "strategy=library", "cuSPARSE has no spmv of i32"),
        (product(Format("heap")), "strategy=library", "sorted and do not repeat"),
        (product(Format("bsr", block=(2, 4))), "strategy=library", "needs square blocks"),
        (product(Format("two_four", "f16"), "matmul"), "strategy=library", "multiples of 16"),
        (product(Format("dcsr")), "strategy=library", "no call for this `linalg.matvec`"),
        (of_two_sparse("matmul"), "strategy=kernels", "has no kernels"),
        (of_two_sparse("add"), "host-work=error", "runs on the host"),
        (of_two_sparse("div"), "host-work=error", "runs on dense copies"),
        (INSERTION, "host-work=error", "copies all entries for each that it inserts"),
    ],
    ids=lambda value: value if len(value) < 50 else "",
)
def test_what_cannot_be_served_is_an_error_at_its_line(project, source, setting, message):
    assert message in project.refusal(source, f"--set=stage.sparse.{setting}", output="main.o")


def test_inspect_shows_each_route(project):
    sources = [product(Format("csr")), product(Format("csr", "i32"))]
    project.write("main.mlir", "".join([*sources, *map(of_two_sparse, ("matmul", "add"))]))
    done = project.gpubuild("inspect", "main.mlir", "--target=cpu", "--message-format=json")
    rows = [row for row in map(json.loads, done.stdout.splitlines()) if "route" in row]
    assert [(row["operation"], row["route"], bool(row["reason"])) for row in rows] == [
        ("spmv csr", "library, else kernels", False),
        ("spmv csr", "kernels", True),
        ("spgemm csr", "library", False),
        ("loops", "host", True),
    ]


@pytest.mark.parametrize("strategy", ["auto", "kernels"])
def test_the_template_solves_its_system(project, strategy):
    project.gpubuild("init", ".", "--template=sparse")
    flags = ["--target=cpu", f"--set=stage.sparse.strategy={strategy}"]
    assert "warning" not in project.gpubuild("build", *flags).stderr
    project.gpubuild("test", "--device=cpu", *flags)
    done = project.execute("build/release/project")
    steps, residual, peak = map(float, re.findall(r": (\S+)", done.stdout))
    assert residual < 1e-8
    assert peak == pytest.approx(0.073671, rel=1e-3)  # of the equation itself, by its series
    assert sum(event["op"] == "library" for event in done.trace) == steps * (strategy == "auto")
    uploads = [event["bytes"] for event in done.trace if event.get("direction") == "to_device"]
    assert len([size for size in uploads if size > 1000]) == 3


def test_a_matrix_from_a_file_is_sorted_summed_and_printed(project):
    entries = "3 1 1.0\n1 2 2.0\n3 1 5.0\n1 1 3.0\n"
    project.write("a.mtx", f"%%MatrixMarket matrix coordinate real general\n3 2 4\n{entries}")
    lines = []
    for kind in ("csr", "csc", "pairs", "coo"):
        type = Format(kind).type()
        lines += [
            f"%{kind} = sparse_tensor.new %file : !llvm.ptr to {type}",
            f"sparse_tensor.print %{kind} : {type}",
        ]
    project.compile(f"""
        func.func private @getTensorFilename(index) -> !llvm.ptr
        func.func @main() {{
          %c0 = arith.constant 0 : index
          %file = call @getTensorFilename(%c0) : (index) -> !llvm.ptr
          {" ".join(lines)}
          return
        }}""")
    printed = project.execute(env={"TENSOR0": "a.mtx"}).stdout
    values = re.findall(r"values : \( (.*) \)", printed)
    assert values == ["3, 2, 6", "3, 6, 2", "3, 2, 6", "3, 2, 6"]


def test_a_pass_that_rewrites_a_matmuls_placeholder_is_an_error_at_its_line(project):
    step = 'name="loops",passes=["convert-linalg-to-loops"],after=["bufferize"]'
    setting = f'--set=stage.memref.steps=[{{{step},before=["expand-products"]}}]'
    message = project.refusal(product(Format("csr")), setting, output="main.o")
    assert "a pass has rewritten this sparse computation" in message
