"""`gpubuild completion`: scripts for bash, zsh and fish, made from the commands' parsers."""

from __future__ import annotations

import re
from argparse import Action
from shlex import quote
from typing import NamedTuple

from gpubuild.commands.cli.context import Session
from gpubuild.commands.cli.parser import COMMANDS, command_parser
from gpubuild.commands.init import find_templates
from gpubuild.model.diagnostics import ExitStatus


class _Argument(NamedTuple):
    flags: tuple[str, ...]
    """None for a positional one."""
    help: str
    takes: str
    """`nothing`, `choice`, `folder`, `file`, or a `word` that cannot be completed."""
    choices: str


def print_completion(session: Session, shell: str) -> ExitStatus:
    commands = {name: list(map(_argument, command_parser(name)._actions)) for name in COMMANDS}
    script = "\n".join({"bash": _bash, "zsh": _zsh, "fish": _fish}[shell](commands))
    session.tell("completion", script, shell=shell, script=script)
    return ExitStatus.DONE


def _argument(action: Action) -> _Argument:
    metavar = str(action.metavar)
    known = find_templates() if action.dest == "template" else action.choices or ()
    if action.nargs == 0:
        takes = "nothing"
    elif known:
        takes = "choice"
    elif metavar == "DIR":
        takes = "folder"
    else:
        takes = "file" if "FILE" in metavar or metavar == "OUT" else "word"
    choices = " ".join(map(str, known))
    return _Argument(tuple(action.option_strings), action.help or "", takes, choices)


def _bash(commands: dict[str, list[_Argument]]) -> list[str]:
    def offer(argument: _Argument) -> str:
        paths = {"folder": "offer=(-d)", "file": "offer=(-f)"}
        return paths.get(argument.takes, f"offer=(-W {quote(argument.choices)})")

    cases = []
    for name, arguments in commands.items():
        for one in arguments:
            if one.flags and one.takes != "nothing":
                cases.append(
                    f"{'|'.join(f'{name},{flag},*' for flag in one.flags)}) {offer(one)} ;;"
                )
        flags = " ".join(flag for one in arguments for flag in one.flags)
        cases.append(f"{name},*,-*) offer=(-W {quote(flags)}) ;;")
        cases += [f"{name},*) {offer(one)} ;;" for one in arguments if not one.flags]
    return [
        "_gpubuild() {",
        '  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD-1]} offer=(-W "")',
        "  # Bash splits --flag=value into three words.",
        '  if [[ $word == = ]]; then word=""; fi',
        "  if [[ $before == = ]]; then before=${COMP_WORDS[COMP_CWORD-2]}; fi",
        "  if ((COMP_CWORD == 1)); then",
        f"    offer=(-W {quote(' '.join([*commands, '--help', '--version']))})",
        "  else",
        '    case "${COMP_WORDS[1]},$before,$word" in',
        *(f"      {case}" for case in cases),
        "    esac",
        "  fi",
        "  if [[ ${offer[0]} != -W ]]; then compopt -o filenames 2>/dev/null; fi",
        '  mapfile -t COMPREPLY < <(compgen "${offer[@]}" -- "$word")',
        "}",
        "complete -F _gpubuild gpubuild",
    ]


def _zsh(commands: dict[str, list[_Argument]]) -> list[str]:
    def specs(one: _Argument) -> list[str]:
        actions = {"choice": f"({one.choices})", "folder": "_files -/", "file": "_files"}
        value = "" if one.takes == "nothing" else f":{one.takes}:{actions.get(one.takes, ' ')}"
        help = re.sub(r"[][:\\]", r"\\\g<0>", one.help)
        joints = (f"{flag}{'=' if value and flag[1] == '-' else ''}" for flag in one.flags)
        return [f"*{flag}[{help}]{value}" for flag in joints] or [f"*{value}"]

    listing = " ".join(quote(f"{name}:{COMMANDS[name].help}") for name in commands)
    return [
        "#compdef gpubuild",
        "_gpubuild() {",
        "  if ((CURRENT == 2)); then",
        f"    local -a known=({listing})",
        "    _describe command known",
        "    return",
        "  fi",
        "  shift words",
        "  ((CURRENT--))",
        "  case $words[1] in",
        *(
            f"    {name}) _arguments {' '.join(quote(s) for a in arguments for s in specs(a))} ;;"
            for name, arguments in commands.items()
        ),
        "  esac",
        "}",
        "# As a file in $fpath, this is the body of the function. Else it has been sourced.",
        'if [[ $funcstack[1] == _gpubuild ]]; then _gpubuild "$@"',
        "else compdef _gpubuild gpubuild; fi",
    ]


def _fish(commands: dict[str, list[_Argument]]) -> list[str]:
    lines = ["complete -c gpubuild -f"]
    for name, arguments in commands.items():
        about = quote(COMMANDS[name].help)
        lines.append(f"complete -c gpubuild -n __fish_use_subcommand -a {name} -d {about}")
        for one in arguments:
            values = {
                "choice": ["-f", "-a", one.choices],
                "folder": ["-f", "-a", "(__fish_complete_directories)"],
                "file": ["-F"],
            }
            words = ["-n", f"test (commandline -opc)[2] = {name} 2>/dev/null"]
            for flag in one.flags:
                words += ["-l" if flag.startswith("--") else "-s", flag.lstrip("-")]
            words += ["-r"] if one.flags and one.takes != "nothing" else []
            words += [*values.get(one.takes, ["-f"]), "-d", one.help]
            lines.append(f"complete -c gpubuild {' '.join(map(quote, words))}")
    return lines
