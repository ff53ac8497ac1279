import pytest
from mlir import ir

from gpubuild.api import BuildError, Source
from gpubuild_read import parse


@pytest.fixture
def context():
    context = ir.Context(load_on_create_dialects=[])
    context.enable_multithreading(False)
    context.emit_error_diagnostics = True
    with context, ir.Location.unknown():
        yield context


@pytest.fixture
def read(context):
    """Text or bytes to a verified module, without starting `gpubuild`."""

    def read(data):
        data = data.encode() if isinstance(data, str) else data
        source = Source(module=ir.Module.create(), path="a.mlir", data=data)
        parse(source)
        source.module.operation.verify()
        return source.module

    return read


@pytest.fixture
def refusal(read):
    """The diagnostic for a source that cannot be read."""

    def refusal(data):
        with pytest.raises(BuildError) as raised:
            read(data)
        return raised.value.diagnostic

    return refusal
