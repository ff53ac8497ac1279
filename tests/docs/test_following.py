"""What runs the tutorials must notice a page that is wrong."""

import pytest

from support.tutorials import follow

PAGE = """
```sh
mkdir inner && cd inner
export WHO=reader
```

Write `note.txt`:

```text file=note.txt
first 12
```

Add to `note.txt`:

```text append=note.txt
second
```

```console status=3
$ cat note.txt
first …
second
$ echo "$WHO in ${PWD##*/}"; exit 3
reader in inner
```
"""


def test_a_page_is_followed(project):
    assert len(follow(project.write("page.md", PAGE), project.root)) == 3


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        ("first …\nsecond", "second\nfirst …", "did not print `first …`"),
        ("reader in inner", "reader", "did not print `reader`"),
        ("status=3", "", "ended with 3"),
        ("Write `note.txt`", "Write this", "is not told of"),
    ],
)
def test_a_wrong_page_fails(project, right, wrong, complaint):
    with pytest.raises(AssertionError, match=complaint):
        follow(project.write("page.md", PAGE.replace(right, wrong)), project.root)
