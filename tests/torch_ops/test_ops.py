"""A library's functions as ops of the real PyTorch, which `make test-torch` installs."""

import shutil
from pathlib import Path

import pytest

from support.modules import load_on_cpu
from support.projects import Project

torch = pytest.importorskip("torch")
ours = torch.ops.kernels
torch.manual_seed(0)
CALLS = {
    "matmul": (torch.randn(5, 3), torch.randn(7, 3).T),
    "reshaped": (torch.randn(3, 5).bfloat16(),),
    "axpy": (2.0, torch.randn(6), torch.randn(12)[::2]),
    "full": (3, 1.5),
    "first": (torch.randn(9).bfloat16(), torch.tensor(4)),
}


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("torch"))
    shutil.copy(Path(__file__).with_name("ops.mlir"), project.root)
    outputs = ["-o", "libkernels.so", "--python", "kernels.py"]
    project.gpubuild("compile", "ops.mlir", *outputs, "--target=cpu")
    return load_on_cpu(project / "kernels.py")


@pytest.fixture(scope="module", autouse=True)
def ops(kernels):
    return kernels.rt.register_torch_ops()


@pytest.mark.parametrize("name", CALLS)
def test_pytorchs_own_check_accepts_its_schema_and_shape_function(ops, name):
    assert set(torch.library.opcheck(ops[name], CALLS[name]).values()) == {"SUCCESS"}


def test_a_whole_graph_compiles_once_for_all_sizes():
    def model(a, b, y):
        product = ours.matmul(a, b.T).relu()
        ours.axpy(2.0, product[:, 0], y)
        flat, both, count = ours.reshaped(product.bfloat16())
        return product + ours.full(b.shape[0], 1.5), flat, both + 1, count

    compiled = torch.compile(model, fullgraph=True, dynamic=True)
    for number, (m, n, k) in enumerate([(5, 7, 3), (8, 2, 11), (33, 9, 4)]):
        a, b, y = torch.randn(m, k), torch.randn(n, k), torch.ones(m)
        with torch.compiler.set_stance("fail_on_recompile" if number else "default"):
            shifted, flat, both, count = compiled(a, b, y)
        product = (a @ b.T).relu()
        torch.testing.assert_close(shifted, product + 1.5)
        torch.testing.assert_close(y, 1 + 2 * product[:, 0])
        torch.testing.assert_close(flat, product.bfloat16().flatten())
        assert torch.equal(both, torch.cat([flat, flat[: m * n // 2]]) + 1)
        assert count.item() == m * n


def test_sizes_are_known_without_running_unless_they_come_from_the_data():
    assert ours.matmul(*(x.to("meta") for x in CALLS["matmul"])).shape == (5, 7)
    assert ours.reshaped(CALLS["reshaped"][0].to("meta"))[1].shape == (22,)
    x = CALLS["first"][0]
    compiled = torch.compile(lambda n: ours.first(x, n) * 2, fullgraph=True, backend="aot_eager")
    for count in (4, 0, 9):
        assert torch.equal(compiled(torch.tensor(count)), x[:count] * 2)


def test_a_strided_tensor_is_written_in_place_and_a_wrong_one_refused():
    y = torch.zeros(6)
    ours.axpy(2.0, torch.ones(3), y[::2])
    assert y.tolist() == [2, 0, 2, 0, 2, 0]
    assert ours.matmul(torch.ones(0, 2), torch.ones(2, 3)).shape == (0, 3)
    with pytest.raises(TypeError, match="must have dtype float32"):
        ours.axpy(2.0, torch.ones(6).double(), y)


def test_an_op_takes_a_gradient_and_a_pointer_has_no_op(kernels, ops):
    (matmul,) = kernels.rt.register_torch_ops("learning", ["matmul"]).values()
    matmul.register_autograd(
        lambda ctx, g: (matmul(g, ctx.saved_tensors[1].T), matmul(ctx.saved_tensors[0].T, g)),
        setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
    )
    a, b = torch.randn(4, 3, requires_grad=True), torch.randn(3, 2, requires_grad=True)
    torch.ops.learning.matmul(a, b).sum().backward()
    torch.testing.assert_close(a.grad, torch.ones(4, 2) @ b.T)
    assert "peek" not in ops
    with pytest.raises(TypeError, match="peek cannot be an op"):
        kernels.rt.register_torch_ops("learning", ["peek"])
