"""Tasks whose tokens and values go through loops and branches, and the buffers that they use."""

import pytest

from gpubuild.testing import Project
from support import snippets

M, T, TOKEN, VALUE = "memref<4xi32>", "tensor<4xi32>", "!async.token", "!async.value<i32>"
START = f"""%m = memref.alloc() : {M}
  linalg.fill ins(%k1 : i32) outs(%m : {M})
  %first = async.execute {{ async.yield }}
"""
DOUBLE = f"""%next = async.execute [%previous] {{
    %j = arith.subi %i, %c1 : index
    %x = memref.load %m[%j] : {M}
    %y = arith.addi %x, %x : i32
    memref.store %y, %m[%i] : {M}
    async.yield
  }}
"""
END = f"async.await %last : {TOKEN}\n SHOW %m : {M}"
CASES = {
    "chain_in_a_loop": (
        f"""{START} %end = arith.addi %late, %c3 : index
        %last = scf.for %i = %c1 to %end step %c1 iter_args(%previous = %first) -> {TOKEN} {{
          {DOUBLE} scf.yield %next : {TOKEN}
        }}
        {END}""",
        [1, 2, 4, 8],
    ),
    "chain_with_branches": (
        f"""{START} cf.br ^again(%first, %late : {TOKEN}, index)
        ^again(%previous: {TOKEN}, %i: index):
          {DOUBLE} %after = arith.addi %i, %c1 : index
          %more = arith.cmpi ult, %after, %c4 : index
          cf.cond_br %more, ^again(%next, %after : {TOKEN}, index), ^done(%next : {TOKEN})
        ^done(%last: {TOKEN}):
          {END}""",
        [1, 2, 4, 8],
    ),
    "chosen_value": (
        f"""%token, %five = async.execute -> {VALUE} {{ async.yield %k5 : i32 }}
        %chosen = scf.if %yes -> {VALUE} {{
          %own, %six = async.execute (%five as %x: {VALUE}) -> {VALUE} {{
            %y = arith.addi %x, %k1 : i32
            async.yield %y : i32
          }}
          scf.yield %six : {VALUE}
        }} else {{
          scf.yield %five : {VALUE}
        }}
        %x = async.await %chosen : {VALUE}
        vector.print %x : i32""",
        [6],
    ),
    "group_keeps_a_buffer": (
        f"""{START} %t = arith.constant dense<[1, 2, 3, 4]> : {T}
        %n = bufferization.to_buffer %t : {T} to {M}
        memref.store %k9, %n[%c0] : {M}
        %gate = async.runtime.create : {TOKEN}
        %group = async.create_group %c4 : !async.group
        scf.for %i = %c0 to %c4 step %c1 {{
          %task = async.execute [%gate] {{
            %x = memref.load %n[%i] : {M}
            memref.store %x, %m[%i] : {M}
            async.yield
          }}
          %rank = async.add_to_group %task, %group : {TOKEN}
        }}
        async.runtime.set_available %gate : {TOKEN}
        async.await_all %group
        SHOW %m : {M}""",
        [9, 2, 3, 4],
    ),
}


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("concurrency"))
    return snippets.numbers(CASES, project.run(snippets.program(CASES)).stdout)


@pytest.mark.parametrize("name", CASES)
def test_the_tasks_give_their_values(printed, name):
    assert printed[name] == CASES[name][1]
