"""Nested modules and `// -----` chunks are built as one program."""

import pytest

from gpubuild.api import rewrite

DIVIDER = "// -----\n"


def part(name, number):
    """A public function that prints `number`, through symbols and aliases that every part has."""
    return f"""
    memref.global "private" constant @value : memref<i32> = dense<{number}>
    func.func private @printNewline()
    func.func private @get() -> i32 {{
      %m = memref.get_global @value : memref<i32>
      %x = memref.load %m[] : memref<i32>
      return %x : i32
    }}
    gpu.module @kernels {{
      gpu.func @show(%x: i32) kernel {{
        gpu.printf "%d+{number}", %x : i32
        gpu.return
      }}
    }}
    func.func @{name}() {{
      %c1 = arith.constant 1 : index
      %x = call @get() : () -> i32
      gpu.launch_func @kernels::@show blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
          args(%x : i32)
      call @printNewline() : () -> ()
      return
    }}
    """


def module(text, name=""):
    return f"module {name} attributes {{gpu.container_module}} {{{text}}}\n"


MAIN = "".join(f"func.func private @{name}()\n" for name in "ab") + (
    "func.func @main() {" + "".join(f"call @{name}() : () -> ()\n" for name in "abc") + "return }\n"
)


@pytest.mark.parametrize(
    "source",
    [
        module(
            module(module(part("a", 1), "@get") + module(part("b", 2)), "@outer")
            + part("c", 3)
            + MAIN
        ),
        module(part("a", 1)) + module(part("b", 2), "@main") + module(part("c", 3) + MAIN),
        DIVIDER.join(
            ["", module(part("a", 1)), module(part("b", 2)), module(part("c", 3) + MAIN), ""]
        ),
    ],
    ids=["nested", "siblings", "chunks"],
)
def test_private_symbols_stay_apart_and_public_ones_link(project, source):
    assert project.run(source).stdout == "1+1\n2+2\n3+3\n"


def test_each_chunk_has_its_own_aliases(read):
    chunks = [f"!t = {type}\nfunc.func private @{type}(!t)\n" for type in ("i8", "f32")]
    text = str(read(DIVIDER.join(chunks)))
    assert "@i8(i8)" in text and "@f32(f32)" in text


def test_chunks_may_build_on_each_other_and_repeat_themselves(read):
    head = "!t = i8\nfunc.func private @put(!t)\n"
    first = "func.func @f() { return }\n"
    second = "func.func @g() { call @f() : () -> ()\n return }\n"
    merged = read(head + first + DIVIDER + head + second)
    assert list(rewrite.symbols_in(merged.operation)) == ["put", "f", "g"]


def test_a_nested_reference_follows_its_symbol(read):
    merged = read(
        """
        module @outer { func.func private @f() attributes {peer = @inner::@f} { return }
                        module @inner { func.func private @f() { return } } }
        """
    )
    outer, inner = rewrite.symbols_in(merged.operation).values()
    assert outer.attributes["peer"].value == rewrite.symbol_name(inner) != "f"


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ("func.func @f() { return }", "func.func @f() { return }", "`@f` is defined twice"),
        ("module { func.func @f() { return } }", "func.func @f() { return }", "defined twice"),
        ("func.func private @f(i8)", "func.func private @f(i16)", "two different types"),
        ("!t = i8 !u = i8", "!t = i16 func.func private @f(!u)", "redefinition of type alias"),
    ],
)
def test_chunks_that_clash_say_so(refusal, first, second, words):
    found = refusal(f"{first}\n{DIVIDER}{second}\n")
    assert "`// -----` chunks" in found.message and words in found.message
    assert found.position.line == 3


def test_an_error_in_a_chunk_has_its_line_in_the_file(refusal):
    found = refusal(f"!t = i8\n{DIVIDER}!t = i16\nfunc.func @f() {{ return %x : i8 }}\n")
    assert found.position.line == 4 and "undeclared" in found.message
