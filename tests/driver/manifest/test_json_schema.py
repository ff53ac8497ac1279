"""The JSON Schema must take what gpubuild takes, and refuse what it refuses."""

import json
import tomllib

import pytest
from jsonschema import Draft7Validator

from gpubuild.loading.catalog import Catalog
from gpubuild.manifest.document import Document
from gpubuild.manifest.project import Choices, Project
from gpubuild.model.diagnostics import UsageError
from gpubuild.planning.settings import check_settings
from support.projects import ROOT

RIGHT = [
    "library.'größe-2.x'.sources = ['a']",
    "library.k = {sources = ['a'], rename.'src/a.mlir'.old = 'new'}",
    "budget = {spills = 0, kernel.k.registers = 32}",
    "profile.small.stage.serialize.max-registers = 64",
    "stage.transform.steps = [{name = 'n', passes = ['cse']}]",
]
WRONG = [
    "projekt = {}",
    "project.targets = 'sm_80'",
    "project.job-timeout = 0",
    "library.k.kind = 'shared'",
    "library.k.sources = []",
    "library.k = {sources = ['a'], kind = 'dynamic'}",
    "library.'a/b'.sources = ['a']",
    "budget.spills = -1",
    "stage.lower.opt-level = 7",
    "stage.lower.strip = true",
    "stage.lowest = {}",
    "test.stage.transform.steps = []",
    "stage.transform.steps = [{passes = ['cse']}]",
]
PLUGIN = """
from dataclasses import dataclass

from gpubuild.api import hookimpl, option

@dataclass(frozen=True)
class Options:
    factors: tuple[int, ...] = option((2,), "How far to unroll.")

@hookimpl
def gpubuild_transform(steps):
    steps.add("unroll", lambda source, options: None, options=Options)
"""


@pytest.fixture(scope="module")
def validator():
    schema = json.loads((ROOT / "docs/gpubuild.schema.json").read_text())
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def test_it_agrees_with_gpubuild(validator):
    catalog = Catalog(Project(Document(ROOT), Choices()).request([]))

    def is_taken(table):
        try:
            check_settings(Project(Document(ROOT, table=table), Choices()).request([]), catalog)
        except UsageError:
            return False
        return True

    for text in RIGHT + WRONG:
        table = tomllib.loads(text)
        assert validator.is_valid(table) == is_taken(table) == (text in RIGHT), text


def test_it_takes_the_templates(validator):
    tables = [tomllib.loads(f.read_text()) for f in ROOT.glob("templates/*/gpubuild.toml")]
    plain = [table for table in tables if "plugins" not in table["project"]]
    assert len(plain) >= 2
    for table in plain:
        validator.validate(table)


def test_the_command_adds_the_options_of_plugins(project, validator):
    project.write("gpubuild.toml", "project.plugins = ['unroll.py']")
    project.write("unroll.py", PLUGIN)
    own = Draft7Validator(json.loads(project.gpubuild("schema").stdout))
    right, wrong = ({"stage": {"transform": {"factors": [value]}}} for value in (4, "4"))
    assert own.is_valid(right)
    assert not own.is_valid(wrong)
    assert not validator.is_valid(right)
