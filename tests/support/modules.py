"""Importing the Python module that a build has written."""

import importlib.util


def import_file(path):
    specification = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


def load_on_cpu(path):
    module = import_file(path)
    module.rt.use_device("cpu")
    return module
