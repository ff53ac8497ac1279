"""The generator's own parts."""

import pytest

from random_programs import shrinker
from random_programs.batches import Failure, check
from random_programs.builder import Builder
from random_programs.generator import generate
from random_programs.program import Program
from random_programs.rules import RULES
from random_programs.settings import QUICK


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: f"{rule.topic}.{rule.make.__name__}")
def test_each_rule_can_make_a_defined_statement(rule):
    builders = (Builder(seed, RULES) for seed in range(100))
    assert any(b.attempt(rule.make) or (b.statements(2) or b.attempt(rule.make)) for b in builders)


def test_a_seed_always_gives_the_same_program():
    assert generate(5).text("f") == generate(5).text("f")


def test_each_failure_in_a_batch_is_laid_on_its_own_program(project, monkeypatch):
    programs = []
    for number in range(3):
        b = Builder(number, RULES)
        b.program.returned.append(b.known(number + 10, "i32", constant=True))
        programs.append(b.program)
    text = Program.text

    def spoiled(program, name):
        return text(program, name).replace("11 : i32", "7 : i32").replace("12 : i32", "12 : f32")

    monkeypatch.setattr(Program, "text", spoiled)
    failures = check(project, programs, QUICK)
    assert [failure and failure.kind for failure in failures] == [None, "value", "build"]


def test_a_program_shrinks_to_what_fails(monkeypatch):
    failure = Failure("value", "")

    def fail_on_slices(project, programs, flags):
        return [failure if "tensor.insert_slice" in p.text("f") else None for p in programs]

    monkeypatch.setattr(shrinker, "check", fail_on_slices)
    programs = (shrinker.pruned(generate(seed)) for seed in range(1000))
    long = (p for p in programs if 5 < len(p.body.ops) < 15 and p.text("f").count("\n") > 40)
    whole = next(p for p in long if fail_on_slices(None, [p], ())[0])
    small, _ = shrinker.shrink(None, whole, failure)
    assert fail_on_slices(None, [small], ())[0]
    assert len(small.text("f").splitlines()) < len(whole.text("f").splitlines()) / 2
