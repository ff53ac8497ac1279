def test_a_failed_conversion_is_told_in_plain_words_at_its_line(project):
    refusal = project.refusal(
        """
        func.func @f(%x: f32) -> f32 {
          %wide = arith.extf %x : f32 to f80
          %y = math.erf %wide : f80 // HERE
          %narrow = arith.truncf %y : f80 to f32
          return %narrow : f32
        }
        """,
        output="libf.so",
    )
    assert refusal == "`math.erf` cannot be lowered on the host"
