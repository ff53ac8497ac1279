"""What stays on the host is said at its line, with the reason."""

import re

SOURCE = """
func.func private @elsewhere(index)

func.func private @show(%i: index) {
  vector.print %i : index
  return
}

func.func private @only_in_kernels(%m: memref<8xf32>) {
  affine.for %i = 1 to 8 {
    %x = affine.load %m[%i - 1] : memref<8xf32>
    affine.store %x, %m[%i] : memref<8xf32>
  }
  return
}

func.func @work(%m: memref<8xf32>, %at: memref<8xindex>, %big: memref<999xf32>) -> (f32, f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %n = arith.constant 999 : index
  %zero = arith.constant 0.0 : f32
  affine.for %i = 1 to 8 { // an iteration may use memory that another one writes
    affine.for %j = 0 to 2 {
      %x = affine.load %m[%i - 1] : memref<8xf32>
      affine.store %x, %m[%i] : memref<8xf32>
    }
  }
  affine.for %i = 0 to 8 { // `memref.store` uses with no affine subscript
    %j = affine.load %at[%i] : memref<8xindex>
    memref.store %zero, %m[%j] : memref<8xf32>
  }
  %last = affine.for %i = 0 to 8 iter_args(%s = %zero) -> f32 { // needs a value from the one before
    %x = affine.load %m[%i] : memref<8xf32>
    %t = arith.addf %s, %x : f32
    affine.store %t, %m[%i] : memref<8xf32>
    affine.yield %t : f32
  }
  scf.parallel (%i) = (%c0) to (%c8) step (%c1) { // it calls show, which prints
    func.call @show(%i) : (index) -> ()
  }
  scf.forall (%i) in (8) { // it calls elsewhere, which no source defines
    func.call @elsewhere(%i) : (index) -> ()
  }
  linalg.map outs(%m : memref<8xf32>) (%x: f32) { // map` runs on the host, because it prints
    vector.print %x : f32
    linalg.yield %zero : f32
  }
  %odd = scf.parallel (%i) = (%c0) to (%n) step (%c1) init (%zero) -> f32 { // runs in one thread
    %x = memref.load %big[%i] : memref<999xf32>
    scf.reduce(%x : f32) {
    ^bb0(%a: f32, %b: f32):
      %d = arith.divf %b, %a : f32
      scf.reduce.return %d : f32
    }
  }
  scf.for %i = %c0 to %c8 step %c1 {
    memref.store %zero, %m[%i] : memref<8xf32>
  }
  affine.for %step = 0 to 100 {
    linalg.negf ins(%m : memref<8xf32>) outs(%m : memref<8xf32>)
  }
  scf.forall (%i) in (2) {
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
               threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
      func.call @only_in_kernels(%m) : (memref<8xf32>) -> ()
      gpu.terminator
    }
  }
  return %last, %odd : f32, f32
}
"""
REASONS = {
    number: line.partition("// ")[2]
    for number, line in enumerate(SOURCE.lstrip().splitlines(), 1)
    if "// " in line
}

ASSERTING = """
func.func @main() {
  %zero = arith.constant 0.0 : f32
  %m = memref.alloc() : memref<3000xf32>
  %total = memref.alloc() : memref<f32>
  linalg.fill ins(%zero : f32) outs(%m : memref<3000xf32>)
  linalg.fill ins(%zero : f32) outs(%total : memref<f32>)
  linalg.reduce ins(%m : memref<3000xf32>) outs(%total : memref<f32>) dimensions = [0]
    (%x: f32, %s: f32) {
      %i = linalg.index 0 : index
      %bad = arith.constant 777 : index
      %fine = arith.cmpi ne, %i, %bad : index
      cf.assert %fine, "a bad element"
      %t = arith.addf %x, %s : f32
      linalg.yield %t : f32
    }
  %sum = memref.load %total[] : memref<f32>
  vector.print %sum : f32
  return
}
"""


def said(project, severity, *flags, status=0):
    done = project.compile(SOURCE, *flags, output="work.o", status=status)
    found = re.findall(rf"^main.mlir:(\d+):\d+: {severity}: (.*)", done.stderr, re.MULTILINE)
    return [(int(line), message) for line, message in found]


def test_each_loop_that_stays_gets_one_warning_with_its_reason(project):
    warnings = said(project, "warning")
    assert [line for line, _ in warnings] == list(REASONS)
    assert all(REASONS[line] in message for line, message in warnings), warnings


def test_host_work_can_be_an_error(project):
    errors = said(project, "error", '--set=stage.outline.host-work="error"', status=1)
    assert [line for line, _ in errors] == list(REASONS)[:-1]


def test_host_work_can_be_allowed(project):
    assert said(project, "warning", '--set=stage.outline.host-work="allow"') == []


def test_an_assertion_stops_a_reduction_that_threads_share(project):
    done = project.run(ASSERTING, status=1)
    assert "a bad element" in done.stderr
    assert done.stdout == ""
