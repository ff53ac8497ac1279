from support.fake_cuda import FakeCuda
from support.programs import ONE_THREAD

TOKENS = """
!t = !gpu.async.token
!v = memref<?xi32>
func.func private @double(%after: !t, %v: !v) -> !t {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %v, %c0 : !v
  %done = gpu.launch async [%after] blocks(%bx, %by, %bz) in (%gx = %n, %gy = %c1, %gz = %c1)
                                    threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %x = memref.load %v[%bx] : !v
    %y = arith.addi %x, %x : i32
    memref.store %y, %v[%bx] : !v
    gpu.terminator
  }
  return %done : !t
}
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %three = arith.constant 3 : i32
  %host = memref.alloc(%c5) : !v
  %start = gpu.wait async
  %a, %t0 = gpu.alloc async [%start] (%c5) : !v
  %b, %t1 = gpu.alloc async [%start] (%c5) : !v
  %t2 = gpu.memset async [%t0] %a, %three : !v, i32
  %t3 = scf.for %i = %c0 to %c5 step %c1 iter_args(%t = %t2) -> !t {
    %next = func.call @double(%t, %a) : (!t, !v) -> !t
    scf.yield %next : !t
  }
  %t4 = gpu.memcpy async [%t3, %t1] %b, %a : !v, !v
  gpu.memcpy [%t4] %host, %b : !v, !v
  %t5 = gpu.dealloc async [%t4] %a : !v
  gpu.wait [%t5]
  gpu.dealloc %b : !v
  %x = memref.load %host[%c1] : !v
  vector.print %x : i32
  memref.dealloc %host : !v
  return
}
"""

CLUSTERS = """
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %far = arith.constant 60000 : index
  %bytes = arith.constant 65536 : i32
  %out = gpu.alloc host_shared () : memref<4xindex>
  gpu.launch clusters(%cx, %cy, %cz) in (%kx = %c2, %ky = %c1, %kz = %c1)
             blocks(%bx, %by, %bz) in (%gx = %c4, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1)
             dynamic_shared_memory_size %bytes {
    %all = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
    %cell = memref.view %all[%far][] : memref<?xi8, #gpu.address_space<workgroup>>
        to memref<index, #gpu.address_space<workgroup>>
    memref.store %cx, %cell[] : memref<index, #gpu.address_space<workgroup>>
    gpu.barrier
    %x = memref.load %cell[] : memref<index, #gpu.address_space<workgroup>>
    memref.store %x, %out[%bx] : memref<4xindex>
    gpu.terminator
  }
  scf.for %i = %c0 to %c4 step %c1 {
    %x = memref.load %out[%i] : memref<4xindex>
    vector.print %x : index
  }
  return
}
"""


def test_tokens_pass_through_loops_and_calls(project, tmp_path):
    done = project.run(TOKENS, targets=["sm_80", "cpu"])
    assert done.stdout == "96\n"
    ops = [event["op"] for event in done.trace]
    assert [ops.count(op) for op in ("alloc", "launch", "copy", "free")] == [2, 5, 2, 2]
    cuda = FakeCuda(tmp_path, devices=[80])
    on_cuda = project.execute(env=cuda.environment | {"GPUBUILD_DEVICE": "cuda"})
    assert [event["op"] for event in on_cuda.trace] == ops
    assert len(cuda.launches()) == 5


def test_a_launch_has_clusters_and_dynamic_shared_memory(project):
    assert project.run(CLUSTERS, targets=["sm_90", "cpu"]).stdout.split() == ["0", "0", "1", "1"]
    stderr = project.compile(CLUSTERS, targets=["sm_80"], status=1).stderr
    assert "clusters" in stderr
    assert "sm_80" in stderr


def test_a_host_assertion_unwinds_with_its_line(project):
    source = f"""
        func.func @main() {{
          %c1 = arith.constant 1 : index
          %flag = memref.alloca() : memref<i32>
          %zero = arith.constant 0 : i32
          {" ".join(ONE_THREAD.split())} {{
            memref.store %zero, %flag[] : memref<i32>
            gpu.terminator
          }}
          %x = memref.load %flag[] : memref<i32>
          %set = arith.cmpi ne, %x, %zero : i32
          cf.assert %set, "the flag is not set"
          vector.print %x : i32
          return
        }}
    """
    done = project.run(source, status=1)
    assert done.stdout == ""
    assert "main.mlir:11: main" in done.stderr
    assert "the flag is not set" in done.stderr


def test_functions_may_have_the_names_of_the_c_library(project):
    source = """
        func.func @malloc(%x: f32) -> f32 { return %x : f32 }
        func.func private @tanhf(%x: f32) -> f32 {
          %y = math.tanh %x : f32
          return %y : f32
        }
        func.func private @cbrt(f64) -> f64
        func.func @main() {
          %big = arith.constant 100.0 : f32
          %eight = arith.constant 8.0 : f64
          %same = func.call @malloc(%big) : (f32) -> f32
          %one = func.call @tanhf(%same) : (f32) -> f32
          %two = func.call @cbrt(%eight) : (f64) -> f64
          vector.print %one : f32
          vector.print %two : f64
          return
        }
    """
    assert project.run(source).stdout == "1\n2\n"
