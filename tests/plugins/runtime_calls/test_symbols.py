INLINED = """
llvm.comdat @groups {{
  llvm.comdat_selector @shared any
}}
llvm.func internal @unwinder(...) -> i32 {{
  %zero = llvm.mlir.constant(0 : i32) : i32
  llvm.return %zero : i32
}}
llvm.func linkonce_odr @shared() comdat(@groups::@shared) attributes {{no_inline}} {{
  %value = llvm.mlir.constant(4 : i32) : i32
  vector.print %value : i32
  llvm.return
}}
llvm.func @{other}()
llvm.func @{name}() attributes {{personality = @unwinder}} {{
  %address = llvm.dso_local_equivalent @shared : !llvm.ptr
  llvm.call %address() : !llvm.ptr, () -> ()
  {more}
  llvm.return
}}
"""


def test_what_a_cpp_front_end_says_of_its_symbols_survives_their_renaming(project):
    project.write("other.mlir", INLINED.format(name="other", other="main", more=""))
    source = INLINED.format(name="main", other="other", more="llvm.call @other() : () -> ()")
    assert project.run(source, "other.mlir").stdout == "4\n4\n"
