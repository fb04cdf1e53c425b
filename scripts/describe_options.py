"""Writes a tool's man page and its shell completions, from what its --help prints.

describe_options.py TOOL SHARE_FOLDER
"""

import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple


class Option(NamedTuple):
    names: list[str]
    value: str
    """What stands for its value, or nothing for a flag."""
    lines: list[str]


def read_options(text: str) -> list[Option]:
    options: list[Option] = []
    for line in text.splitlines():
        if match := re.match(r"  (-[\w,-]+)(?: (\S+(?: \S+)*))?(?:\s{2,}(.*))?\s*$", line):
            options.append(Option(match[1].split(","), match[2] or "", [match[3]] if match[3] else []))
        elif options and line.startswith(" " * 8):
            options[-1].lines.append(line.strip())
    return options


def roff(text: str) -> str:
    return "\\&" + text.replace("\\", "\\e").replace("-", "\\-")


def man_page(tool: str, version: str, text: str) -> str:
    summary, usage = text.splitlines()[:2]
    lines = [f'.TH {tool.upper()} 1 "" "{version}"', ".SH NAME", f"{tool} \\- {summary}"]
    lines += [".SH SYNOPSIS", roff(re.sub(r"Usage: \S+", tool, usage)), ".SH OPTIONS"]
    for option in read_options(text):
        lines += [".TP", f"\\fB{roff(', '.join(option.names))}\\fR {roff(option.value)}"]
        lines += ["\n.br\n".join(map(roff, option.lines))]
    lines += [".SH EXAMPLES", ".nf", *map(roff, text.partition("Examples:\n")[2].splitlines()), ".fi"]
    return "\n".join([*lines, ".SH SEE ALSO", "The manual, in share/doc/thunderc.", ""])


def bash(tool: str, options: list[Option]) -> str:
    names = " ".join(name for option in options for name in option.names)
    return f"""_{tool.replace("-", "_")}() {{
  [[ $2 == -* ]] && mapfile -t COMPREPLY < <(compgen -W '{names}' -- "$2")
}}
complete -o default -F _{tool.replace("-", "_")} {tool}
"""


def hint(option: Option) -> str:
    """The start of its description, less what a shell's quotes would need escaped."""
    return re.sub(r"[^\w ,.=-]", "", re.split(r"[;:(]", " ".join(option.lines))[0]).strip()


def zsh(tool: str, options: list[Option]) -> str:
    rows = [
        f"  '*{name}[{hint(option)}]{': :_files' if option.value else ''}' \\\n"
        for option in options
        for name in option.names
    ]
    return f"#compdef {tool}\n_arguments \\\n{''.join(rows)}  '*:file:_files'\n"


def fish(tool: str, options: list[Option]) -> str:
    def spell(name: str) -> str:
        return f"-l {name[2:]}" if name.startswith("--") else f"-s {name[1:]}"

    def flags(option: Option) -> str:
        return " ".join(map(spell, option.names)) + (" -r" if option.value else "")

    return "".join(f"complete -c {tool} {flags(option)} -d '{hint(option)}'\n" for option in options)


def main() -> None:
    program, share = map(Path, sys.argv[1:])
    tool = program.name
    text, version = (subprocess.check_output([program, flag], text=True) for flag in ("--help", "--version"))
    options = read_options(text)
    for path, contents in {
        f"bash-completion/completions/{tool}": bash(tool, options),
        f"zsh/vendor-completions/_{tool}": zsh(tool, options),
        f"fish/vendor_completions.d/{tool}.fish": fish(tool, options),
        f"man/man1/{tool}.1": man_page(tool, version.strip(), text),
    }.items():
        (share / path).parent.mkdir(parents=True, exist_ok=True)
        (share / path).write_text(contents)


if __name__ == "__main__":
    main()
