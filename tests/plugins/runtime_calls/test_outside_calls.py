"""Code that runs where no exported function was called."""

import signal

ON_A_THREAD = """
func.func private @rtclock() -> f64
func.func private @pthread_create(!llvm.ptr, i64, () -> (), i64) -> i32
func.func private @pthread_join(i64, i64) -> i32
func.func private @work() {{
  %now = call @rtclock() : () -> f64
  %value = arith.constant 1.5 : f32
  vector.print %value : f32
  {more}
  return
}}
func.func @main() {{
  %null = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %slot = llvm.alloca %one x i64 : (i64) -> !llvm.ptr
  %work = func.constant @work : () -> ()
  %made = call @pthread_create(%slot, %null, %work, %null) : (!llvm.ptr, i64, () -> (), i64) -> i32
  %thread = llvm.load %slot : !llvm.ptr -> i64
  %joined = call @pthread_join(%thread, %null) : (i64, i64) -> i32
  return
}}
"""


def test_a_thread_that_c_started_can_print_and_is_told_that_it_has_no_device(project):
    assert project.run(ON_A_THREAD.format(more="")).stdout == "1.5\n"
    done = project.run(ON_A_THREAD.format(more="gpu.wait"), status=-signal.SIGABRT)
    assert "outside any call" in done.stderr


def test_a_global_constructor_is_refused(project):
    source = """
        llvm.mlir.global_ctors ctors = [@init], priorities = [0 : i32], data = [#llvm.zero]  // HERE
        llvm.func @init() {
          llvm.return
        }
        func.func @main() {
          return
        }
    """
    assert "outside any call" in project.refusal(source)
