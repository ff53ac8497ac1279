import re

from support.programs import ONE_THREAD, setter


def outlined(project, source, *flags):
    project.compile(source, "--emit=outline", *flags, output="k.ptx", targets=["sm_80"])
    return (project / "build/release/emit/main.mlir.outline.mlir").read_text()


def test_constants_and_index_arithmetic_are_sunk_and_bounds_recorded(project):
    source = """
        func.func @f(%out: memref<?xindex>, %n: index) {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %c64 = arith.constant 64 : index
          %size = memref.dim %out, %c0 : memref<?xindex>
          %sum = arith.addi %size, %n : index
          gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %c1, %gz = %c1)
                     threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {
            memref.store %sum, %out[%n] : memref<?xindex>
            memref.store %c64, %out[%tx] : memref<?xindex>
            gpu.terminator
          }
          return
        }
    """

    def arguments(*flags):
        return re.search(r"gpu.func @f_kernel\((.*?)\)", outlined(project, source, *flags))[
            1
        ].count("%")

    assert arguments("--set=stage.outline.sink-arithmetic=false") == 3
    assert arguments("--set=stage.outline.sink-constants=false") > 2
    assert arguments() == 2
    assert ".maxntid 64, 1, 1" in (project / "k.ptx").read_text()


def test_callees_and_constants_are_copied_and_variables_shared_with_the_host(project):
    source = f"""
        memref.global "private" constant @table : memref<2xi32> = dense<[3, 4]>
        memref.global "private" @total : memref<i32> = dense<100>
        func.func private @add(%at: index) {{
          %table = memref.get_global @table : memref<2xi32>
          %total = memref.get_global @total : memref<i32>
          %x = memref.load %table[%at] : memref<2xi32>
          %old = memref.atomic_rmw addi %x, %total[] : (i32, memref<i32>) -> i32
          return
        }}
        func.func private @outer(%at: index) {{
          func.call @add(%at) : (index) -> ()
          return
        }}
        func.func @main() {{
          %c1 = arith.constant 1 : index
          func.call @add(%c1) : (index) -> ()
          {ONE_THREAD} {{
            func.call @outer(%tx) : (index) -> ()
            gpu.terminator
          }}
          {ONE_THREAD} {{
            func.call @add(%sx) : (index) -> ()
            gpu.terminator
          }}
          %total = memref.get_global @total : memref<i32>
          %x = memref.load %total[] : memref<i32>
          vector.print %x : i32
          return
        }}
    """
    done = project.run(source, targets=["sm_80", "cpu"])
    assert done.stdout == "111\n"
    copies = [event["direction"] for event in done.trace if event["op"] == "copy"]
    assert copies == ["to_device", "to_host"]


def test_kernels_of_a_module_keep_sharing_its_variables_and_names_stay_apart(project):
    def launch(kernel):
        return f"""gpu.launch_func {kernel} blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)"""

    source = f"""
        module attributes {{gpu.container_module}} {{
          gpu.module @a {{
            memref.global "private" @cell : memref<i32> = dense<0>
            gpu.func @"put it"() kernel {{
              %cell = memref.get_global @cell : memref<i32>
              %x = arith.constant 9 : i32
              memref.store %x, %cell[] : memref<i32>
              gpu.return
            }}
            gpu.func @put_it() kernel {{
              %cell = memref.get_global @cell : memref<i32>
              %x = memref.load %cell[] : memref<i32>
              gpu.printf "%d\\n", %x : i32
              gpu.return
            }}
          }}
          gpu.module @b {{
            gpu.func @put_it() kernel {{
              gpu.printf "other\\n"
              gpu.return
            }}
          }}
          func.func @main() {{
            %c1 = arith.constant 1 : index
            {launch('@a::@"put it"')}
            {launch("@a::@put_it")}
            {launch("@b::@put_it")}
            return
          }}
        }}
    """
    done = project.run(source, targets=["sm_80", "cpu"])
    assert done.stdout == "9\nother\n"
    assert [event["name"] for event in done.trace] == ["put_it_2", "put_it", "put_it_1"]


def test_an_assertion_in_a_callee_names_its_line_and_thread_and_stops_the_program(project):
    source = """
        func.func private @check(%i: index) {
          %c2 = arith.constant 2 : index
          %fine = arith.cmpi ne, %i, %c2 : index
          cf.assert %fine, "not \\"two\\" %s"
          return
        }
        func.func @main() {
          %c1 = arith.constant 1 : index
          %c4 = arith.constant 4 : index
          gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
                     threads(%tx, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {
            func.call @check(%tx) : (index) -> ()
            gpu.barrier
            gpu.terminator
          }
          vector.print str "went on"
          return
        }
    """
    done = project.run(source, status=1, targets=["sm_80", "cpu"])
    assert done.stdout == ""
    place = "main.mlir:4: check: block: [0,0,0], thread: [2,0,0]"
    assert f'{place} Assertion `not "two" %s` failed.' in done.stderr


def test_a_kernel_cannot_launch_a_kernel(project):
    inner = ONE_THREAD.replace("%b", "%B").replace("%t", "%T").replace("%g", "%G")
    inner = " ".join(inner.replace("%s", "%S").split())
    source = setter("f").replace(
        "memref.store", f'{inner} {{ // HERE\n gpu.printf "x"\n gpu.terminator\n}}\n memref.store'
    )
    assert "another kernel" in project.refusal(source)


def test_a_kernel_cannot_launch_through_a_call(project):
    marked = ONE_THREAD.replace("\n", "  // HERE\n")
    source = f"""
        func.func private @inner(%c1: index) {{
          {marked} {{
            gpu.printf "inner"
            gpu.terminator
          }}
          return
        }}
        func.func @main() {{
          %c1 = arith.constant 1 : index
          {ONE_THREAD} {{
            func.call @inner(%c1) : (index) -> ()
            gpu.terminator
          }}
          return
        }}
    """
    assert project.refusal(source) == "a kernel cannot launch another kernel"
