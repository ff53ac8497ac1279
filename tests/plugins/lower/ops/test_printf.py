PRINTS = r"""
    %i1 = arith.constant true
    %i8 = arith.constant -3 : i8
    %i40 = arith.constant -5000000000 : i40
    %half = arith.constant 1.5 : f16
    %brain = arith.constant -2.5 : bf16
    %mini = arith.constant 0.375 : f8E4M3FN
    %single = arith.constant 0.25 : f32
    %grid = arith.constant dense<[[1, -2], [3, 4]]> : vector<2x2xi16>
    %flags = arith.constant dense<[true, false]> : vector<2xi1>
    %point = arith.constant dense<2.5> : vector<bf16>
    %long = vector.step : vector<40xindex>
    gpu.printf "%d %d %lld %g %g %g %.3f %ld 100%%\n",
        %i1, %i8, %i40, %half, %brain, %mini, %single, %one
        : i1, i8, i40, f16, bf16, f8E4M3FN, f32, index
    vector.print %i8 : i8
    vector.print %mini : f8E4M3FN
    vector.print %grid : vector<2x2xi16>
    vector.print %flags : vector<2xi1>
    vector.print %point : vector<bf16>
    vector.print %long : vector<40xindex>
    vector.print %half : f16 punctuation <comma>
    vector.print str "50%d\n"
"""
PRINTED = f"""1 -3 -5000000000 1.5 -2.5 0.375 0.250 1 100%
-3
0.375
( ( 1, -2 ), ( 3, 4 ) )
( 1, 0 )
( 2.5 )
( {", ".join(map(str, range(40)))} )
1.5, 50%d
"""
PROGRAM = f"""
    func.func @main() {{
      %one = arith.constant 1 : index
      gpu.launch blocks(%a, %b, %c) in (%d = %one, %e = %one, %f = %one)
                 threads(%g, %h, %i) in (%j = %one, %k = %one, %l = %one) {{
        {PRINTS}
        gpu.terminator
      }}
      {PRINTS}
      return
    }}
"""


def test_kernels_and_the_host_print_alike(project):
    assert project.run(PROGRAM, targets=("cpu", "sm_80")).stdout == PRINTED * 2
