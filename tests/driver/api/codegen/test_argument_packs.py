import re

# Each type, and a byte that is valid throughout a value of it.
TYPES = {
    "i1": 1,
    "i4": 0xFD,
    "vector<8xi1>": 0xA5,
    **dict.fromkeys(("i8", "i128", "f16", "bf16", "f8E5M2", "index", "!llvm.ptr"), 0x31),
    **dict.fromkeys(("complex<f32>", "complex<i16>", "vector<f32>", "vector<2x2xf64>"), 0x42),
}
SIGNATURES = [list(TYPES), ["f32", "f32"], ["i16", "i16"], ["complex<f32>"], ["complex<i16>"]]


def test_exported_functions_take_and_return_every_scalar_type(project):
    source = ""
    for number, types in enumerate(SIGNATURES):
        names, listed = ", ".join(f"%v{n}" for n in range(len(types))), ", ".join(types)
        parameters = ", ".join(f"%v{n}: {type}" for n, type in enumerate(types))
        source += f"func.func @echo{number}({parameters}) -> ({listed}) {{\n"
        source += f"  return {names} : {listed}\n}}\n"
    project.compile(source, "--header=lib.h", output="liblib.so")

    checks = ""
    for number, types in enumerate(SIGNATURES):
        declared = re.search(rf"lib_echo{number}\((.*?)\);", (project / "lib.h").read_text(), re.S)
        c_types = [re.sub(r"\w+$", "", part.strip()) for part in declared[1].split(",")]
        checks += "{\n"
        for n, type in enumerate(types):
            checks += f"{c_types[n]} in{n};\n{c_types[n]} out{n};\n"
            checks += f"memset(&in{n}, {TYPES.get(type, 0x21 + n)}, sizeof in{n});\n"
        places = range(len(types))
        arguments = [*(f"in{n}" for n in places), *(f"&out{n}" for n in places)]
        checks += f"assert(!lib_echo{number}({', '.join(arguments)}));\n"
        checks += "".join(f"assert(!memcmp(&in{n}, &out{n}, sizeof in{n}));\n" for n in places)
        checks += "}\n"
    includes = '#include <assert.h>\n#include <string.h>\n#include "lib.h"\n'
    project.write("main.c", f"{includes}int main(void) {{\n{checks}}}\n")
    project.call("cc", "main.c", "liblib.so", "-Wl,-rpath,$ORIGIN", "-o", "program")
    project.execute()
