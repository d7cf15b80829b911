"""cli_reference.py BERTH: prints docs/reference/cli.md, from the help text of that program."""

import re
import subprocess
import sys

INTRODUCTION = """# Command line

<!-- Written by `cmake --build build --target docs` from the commands' --help. -->

`SANDBOX` is a sandbox's id or name, and `SNAPSHOT` is a snapshot's id or label, or
`SANDBOX:LABEL` where several sandboxes have that label. The start or end of an id is enough.

The commands that call the API find the local stack by themselves. To
[use another](../guides/command-line.md#use-a-remote-berth), give `--context`, or `--url` and
`--token`, or `--state` for a second stack on this host. Those options and `--help` are left out
below. So are the many options of `berth up` that are [settings](settings.md).
"""
COMMON_OPTION = re.compile(r" +(-h, --help|--state DIR|--url|--token|--context) ")
SETTING = re.compile(r" +--.* \[BERTH_\w+(=.*)?\]$")


def read_help(berth: str, command: list[str]) -> str:
    return subprocess.check_output([berth, *command, "--help"], text=True)


def subcommands(help_text: str) -> list[str]:
    """The commands that have a help text of their own."""
    has_table = re.match(r"Usage: berth( [a-z]+)? COMMAND ", help_text)
    return re.findall(r"^  (\S+)  ", help_text, re.MULTILINE) if has_table else []


def is_left_out(command: list[str], line: str) -> bool:
    if command == ["cluster", "init"] and "--url" in line:
        return False  # There it is written into the cluster's settings.
    return bool(COMMON_OPTION.match(line) or (command == ["up"] and SETTING.match(line)))


def print_section(berth: str, command: list[str]) -> None:
    help_text = read_help(berth, command)
    kept = "\n".join(line for line in help_text.splitlines() if not is_left_out(command, line))
    print(f"\n## {' '.join(['berth', *command])}\n")
    print(f"```\n{kept.removesuffix('Options:').rstrip()}\n```")
    for name in subcommands(help_text):
        print_section(berth, [*command, name])


if __name__ == "__main__":
    print(INTRODUCTION, end="")
    print_section(sys.argv[1], [])
