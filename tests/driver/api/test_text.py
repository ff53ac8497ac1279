import pytest

from gpubuild.api import BuildError, decode_text


@pytest.mark.parametrize(
    "encoding",
    ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"],
)
def test_each_form_of_unicode_gives_the_same_text(encoding):
    assert decode_text("a größe\r\nb 大\rc\n".encode(encoding)) == "a größe\nb 大\nc\n"


@pytest.mark.parametrize("encoding", ["cp1252", "cp1251", "cp932"])
def test_a_code_page_is_refused_or_marked_and_never_guessed(encoding):
    data = "a §\nb".encode(encoding)
    with pytest.raises(BuildError, match="not valid UTF-8, from byte 2 on"):
        decode_text(data)
    marked = decode_text(data, "replace")
    assert marked.startswith("a \ufffd") and marked.endswith("\nb")
