"""Tensors get buffers, and each buffer is freed exactly once."""

import random
import re
from pathlib import Path

import numpy as np

from support.tensor_programs import Case, program, results

PROGRAM = Path(__file__).with_name("tensors.mlir").read_text()

# Makes the host print "+" or "-" and an address for each allocation and each free.
LEDGER = """
from mlir import ir
from gpubuild.api import hookimpl, rewrite

def note(sign, buffer):
    index, word = ir.IndexType.get(), ir.IntegerType.get_signless(64)
    base = ir.MemRefType.get([], buffer.type.element_type)
    parts = [base, *[index] * (1 + 2 * buffer.type.rank)]
    start = rewrite.create("memref.extract_strided_metadata", [buffer], parts).results[0]
    address = rewrite.create("memref.extract_aligned_pointer_as_index", [start], [index]).result
    rewrite.create("vector.print", stringLiteral=f'"{sign}"')
    rewrite.create("vector.print", [rewrite.create("arith.index_cast", [address], [word]).result])

def keep_ledger(source):
    for op in rewrite.find(source.module.operation, "memref.alloc", "memref.dealloc"):
        if op.name == "memref.alloc":
            with rewrite.after(op):
                note("@+", op.result)
        else:
            with rewrite.before(op):
                note("@-", op.operands[0])

@hookimpl
def gpubuild_memref(steps):
    steps.add("ledger", keep_ledger, after="bufferize")
"""
ENTRY = r"@([+-])\s*(\d+)\n"


def run_with_ledger(project, source, *flags):
    """The program's own output, once its allocations and frees are seen to pair up."""
    project.write("ledger.py", LEDGER)
    project.write("main.mlir", source)
    project.write(
        "gpubuild.toml",
        '[project]\ntargets = ["cpu"]\nplugins = ["ledger.py"]\n'
        '[executable.program]\nsources = ["main.mlir"]\n',
    )
    project.gpubuild("build", *flags)
    stdout = project.execute("build/release/program").stdout
    live, entries = set(), re.findall(ENTRY, stdout)
    for sign, address in entries:
        assert (address in live) == (sign == "-")
        live ^= {address}
    assert entries and not live
    return re.sub(ENTRY, "", stdout)


def test_tensors_cross_calls_loops_branches_and_launches(project):
    expected = re.findall(r"// CHECK\S* (.*)", PROGRAM)
    assert [line.strip() for line in run_with_ledger(project, PROGRAM).splitlines()] == expected


def test_a_buffer_of_a_tensor_that_is_used_after_its_loop_of_branches_is_freed(project):
    source = """
        func.func @main() {
          %c1 = arith.constant 1 : index
          %c3 = arith.constant 3 : index
          cf.br ^again(%c1 : index)
        ^again(%size: index):
          %t = tensor.splat %size[%size] : tensor<?xindex>
          %m = bufferization.to_buffer %t : tensor<?xindex> to memref<?xindex>
          affine.store %c1, %m[0] : memref<?xindex>
          %next = arith.addi %size, %c1 : index
          %more = arith.cmpi ult, %size, %c3 : index
          cf.cond_br %more, ^again(%next : index), ^done
        ^done:
          %all = affine.vector_load %m[0] : memref<?xindex>, vector<3xindex>
          vector.print %all : vector<3xindex>
          return
        }"""
    assert run_with_ledger(project, source) == "( 1, 3, 3 )\n"


def test_the_device_frees_as_much_as_it_allocates(project):
    ops = [event["op"] for event in project.run(PROGRAM).trace]
    assert ops.count("alloc") == ops.count("free") > 0


def test_a_loop_on_tensors_stays_on_the_device_in_one_buffer(project):
    body = """
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %c100 = arith.constant 100 : index
        %r = scf.for %i = %c0 to %c100 step %c1 iter_args(%x = %a) -> $a {
          %twice = arith.addi %a, %a : $a
          %next = arith.addi %x, %twice : $a
          scf.yield %next : $a
        }"""
    start = np.arange(5, dtype=np.int32)
    cases = {"steps": Case(body, [start], 201 * start, dynamic=True)}
    done = project.run(program(cases))
    np.testing.assert_array_equal(results(cases, done.stdout)["steps"], 201 * start)
    ops = [event["op"] for event in done.trace]
    assert ops.count("launch") == 101  # the first copies the constant
    assert ops.count("alloc") == ops.count("free") == 2  # the constant and the result
    assert [event.get("direction") for event in done.trace].count("to_host") == 1


class RandomProgram:
    """Loops and conditionals on small tensors, as MLIR and as the Python that does the same."""

    def __init__(self, seed):
        self.random, self.count = random.Random(seed), 0
        self.mlir = ["%zero = arith.constant 0 : index", "%one = arith.constant 1 : index"]
        self.python = []

    def name(self):
        self.count += 1
        return f"v{self.count}"

    def emit(self, depth, mlir, python=None):
        self.mlir.append(mlir)
        self.python += [] if python is None else ["  " * depth + python]

    def block(self, values, depth):
        values = list(values)
        for _ in range(self.random.randint(1, 3) if depth else 6):
            kinds = [self.add, self.insert, self.select, *[self.loop, self.choice] * (depth < 2)]
            values += self.random.choice(kinds)(values, depth)
        return values

    def pick(self, values):
        return self.random.choices(values, range(1, len(values) + 1), k=2)

    def element(self, value, depth):
        self.emit(depth, f"%{(e := self.name())} = tensor.extract %{value}[%one] : $a")
        return e

    def is_odd(self, value, depth):
        e = self.element(value, depth)
        self.emit(depth, f"%{e}_odd = arith.trunci %{e} : i32 to i1")
        return f"%{e}_odd"

    def add(self, values, depth):
        (x, y), new = self.pick(values), self.name()
        self.emit(depth, f"%{new} = arith.addi %{x}, %{y} : $a", f"{new} = {x} + {y}")
        return [new]

    def insert(self, values, depth):
        (x, y), new = self.pick(values), self.name()
        mlir = f"%{new} = tensor.insert %{self.element(x, depth)} into %{y}[%zero] : $a"
        self.emit(depth, mlir, f"{new} = {y}.copy(); {new}[0] = {x}[1]")
        return [new]

    def select(self, values, depth):
        (x, y), new = self.pick(values), self.name()
        mlir = f"%{new} = arith.select {self.is_odd(x, depth)}, %{x}, %{y} : $a"
        self.emit(depth, mlir, f"{new} = {x} if {x}[1] % 2 else {y}")
        return [new]

    def finish(self, values, depth, p, q):
        x, y = self.pick(self.block(values, depth + 1))
        self.emit(depth + 1, f"scf.yield %{x}, %{y} : $a, $a }}", f"{p}, {q} = {x}, {y}")

    def choice(self, values, depth):
        x, p, q = self.pick(values)[0], self.name(), self.name()
        mlir = f"%{p}, %{q} = scf.if {self.is_odd(x, depth)} -> ($a, $a) {{"
        self.emit(depth, mlir, f"if {x}[1] % 2:")
        self.finish(values, depth, p, q)
        self.emit(depth, "else {", "else:")
        self.finish(values, depth, p, q)
        return [p, q]

    def loop(self, values, depth):
        (x, y), p, q = self.pick(values), self.name(), self.name()
        trips, s, t = self.random.choice([0, 2, 3]), self.name(), self.name()
        self.emit(depth, f"%{p}_n = arith.constant {trips} : index", f"{s}, {t} = {x}, {y}")
        mlir = (
            f"%{p}, %{q} = scf.for %{p}_i = %zero to %{p}_n step %one"
            f" iter_args(%{s} = %{x}, %{t} = %{y}) -> ($a, $a) {{"
        )
        self.emit(depth, mlir, f"for _ in range({trips}):")
        self.finish([*values, s, t], depth, s, t)
        self.emit(depth, "", f"{p}, {q} = {s}, {t}")
        return [p, q]

    def case(self):
        x, y = self.pick(self.block(["a", "b"], 0))
        self.emit(0, f"%r = tensor.concat dim(0) %{x}, %{y} : ($a, $a) -> $r")
        inputs = [np.array([1, 3, 5], np.int32), np.array([20, 40, 70], np.int32)]
        exec("\n".join(self.python), known := dict(zip("ab", inputs, strict=True)))
        return Case("\n".join(self.mlir), inputs, np.concatenate([known[x], known[y]]))


def test_random_control_flow_keeps_its_values_and_frees_its_buffers(project):
    cases = {f"seed{seed}": RandomProgram(seed).case() for seed in range(20)}
    computed = results(cases, run_with_ledger(project, program(cases)))
    for name, case in cases.items():
        np.testing.assert_array_equal(computed[name], case.expected, name)


def test_a_caller_in_another_file_agrees_with_the_callee(project):
    project.write(
        "callee.mlir",
        """
        func.func @first_to_nine(%t: tensor<?xi32>) -> (tensor<?xi32>, tensor<?xi32>) {
          %c0 = arith.constant 0 : index
          %nine = arith.constant 9 : i32
          %r = tensor.insert %nine into %t[%c0] : tensor<?xi32>
          return %r, %t : tensor<?xi32>, tensor<?xi32>
        }
        """,
    )
    caller = """
        func.func private @first_to_nine(tensor<?xi32>) -> (tensor<?xi32>, tensor<?xi32>)
        func.func private @printMemrefI32(tensor<*xi32>)
        func.func @main() {
          %all = arith.constant dense<[1, 2, 3, 4]> : tensor<4xi32>
          %even = tensor.extract_slice %all[1] [2] [2] : tensor<4xi32> to tensor<2xi32>
          %t = tensor.cast %even : tensor<2xi32> to tensor<?xi32>
          %r:2 = call @first_to_nine(%t) : (tensor<?xi32>) -> (tensor<?xi32>, tensor<?xi32>)
          %joined = tensor.concat dim(0) %r#0, %r#1, %t
              : (tensor<?xi32>, tensor<?xi32>, tensor<?xi32>) -> tensor<?xi32>
          %any = tensor.cast %joined : tensor<?xi32> to tensor<*xi32>
          call @printMemrefI32(%any) : (tensor<*xi32>) -> ()
          return
        }
        """
    project.write("main.mlir", caller)
    project.gpubuild("compile", "main.mlir", "callee.mlir", "-o", "program", "--target=cpu")
    assert "[9,  4,  2,  4,  2,  4]" in project.execute().stdout


def test_an_op_that_cannot_be_bufferized_is_refused_at_its_line(project):
    message = project.refusal(
        """
        func.func @f(%a: !async.value<tensor<4xf32>>) -> tensor<4xf32> {
          %r = async.await %a : !async.value<tensor<4xf32>> // HERE
          return %r : tensor<4xf32>
        }
        """,
        output="f.so",
    )
    assert "async.await" in message
