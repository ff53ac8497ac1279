"""The text that every generated module starts with. gpubuild never imports these files.

They are joined in one namespace with the library's functions, after the imports that `library`
begins with. So each name of theirs starts with `_`, but for `rt`, and no local variable is named as
a built-in: where a function shadows one, its uses here are rewritten.
"""
