"""reference.py PROGRAMS OUT: writes the manual pages and bash completion.

Everything in them comes from the programs' own help, so they cannot fall behind it.
"""

import itertools
import json
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

Command = dict[str, Any]

SERVICES = {
    "tower-agent": "raise, watch and repair Tower's kernel pins",
    "tower-gateway": "the one way out for an agent confined by Tower",
    "tower-governor": "decide and record each request to Tower's gateway",
    "tower-panel": "serve Tower's web page",
    "tower-sandbox": "make the sandboxes of tower run",
    "vaultd": "hold Tower's root key and inject credentials",
}
FILES = {
    "/etc/tower/tower.yaml": "The configuration.",
    "/var/lib/tower": "The vault, the audit log and stored pins.",
    "/run/tower, /run/vault": "Sockets.",
}
DIR_FLAG = {"name": "dir", "value": "DIR",
            "help": "Use the self-contained instance in DIR instead of the system's. "
                    "TOWER_DIR does the same."}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def roff(text: str) -> str:
    """Plain text as roff, where a leading dot or quote would start a request."""
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq").replace("`", r"\(ga")
    return "\n".join(r"\&" + line if line.startswith(".") else line for line in text.splitlines())


def verbatim(text: str) -> str:
    return f".nf\n{roff(text)}\n.fi"


def definitions(terms: dict[str, str]) -> str:
    return "\n".join(f".TP\n\\fB{roff(term)}\\fR\n{roff(text)}" for term, text in terms.items())


def page(name: str, section: int, summary: str, sections: dict[str, str]) -> str:
    body = "".join(f".SH {title}\n{text}\n" for title, text in sections.items() if text)
    return (f'.TH {name.upper()} {section} "" Tower "Tower manual"\n.nh\n.ad l\n'
            f".SH NAME\n{roff(name)} \\- {roff(summary)}\n{body}")


def spelled(flag: Command) -> str:
    return f"--{flag['name']} {flag['value'] or ''}".strip()


def page_name(command: Command) -> str:
    return "tower-" + command["name"].replace(" ", "-")


def command_page(command: Command) -> str:
    flags = [spelled(flag) if flag["required"] else f"[{spelled(flag)}]"
             for flag in command["flags"]]
    return page(page_name(command), 1, command["summary"], {
        "SYNOPSIS": roff(" ".join(["tower", command["name"], *flags, command["args"] or ""])),
        "DESCRIPTION": roff(command["details"] or ""),
        "OPTIONS": definitions({spelled(flag): flag["help"]
                                for flag in [*command["flags"], DIR_FLAG]}),
        "EXAMPLE": verbatim(command["example"]),
        "SEE ALSO": "tower(1)",
    })


def main_page(commands: list[Command]) -> str:
    groups = [f".SS {roff(group)}\n" + definitions({each["name"]: each["summary"] for each in rows})
              for group, rows in itertools.groupby(commands, lambda each: each["group"])]
    return page("tower", 1, "confine an AI agent to one gateway", {
        "SYNOPSIS": roff("tower [--dir DIR] COMMAND"),
        "OPTIONS": definitions({spelled(DIR_FLAG): DIR_FLAG["help"]}),
        "COMMANDS": "\n".join([roff("Each has a page, such as tower-secret-set(1)."), *groups]),
        "FILES": definitions(FILES),
        "EXIT STATUS": "0 on success, 2 for a mistake in the command line, and otherwise 1, unless "
                       "the command's own page says more.",
        "SEE ALSO": roff(", ".join(f"{name}(8)" for name in SERVICES)),
    })


def completion(commands: list[Command]) -> str:
    """Each flag that takes a value is listed as --NAME=PLACEHOLDER."""
    def entry(command: Command) -> str:
        flags = [spelled(flag).replace(" ", "=", 1).replace(" ", "_") for flag in command["flags"]]
        return f"    [{shlex.quote(command['name'])}]={shlex.quote(' '.join(flags))}\n"

    template = Path(__file__).with_name("completion.bash").read_text()
    return template.replace("    # @COMMANDS@\n", "".join(map(entry, commands)))


def main(programs: Path, out: Path) -> None:
    commands = json.loads(output_of(programs / "tower", "help", "--json"))
    files = {"bash-completion/completions/tower": completion(commands),
             "man/man1/tower.1": main_page(commands)}
    for command in commands:
        files[f"man/man1/{page_name(command)}.1"] = command_page(command)
    for name, summary in SERVICES.items():
        files[f"man/man8/{name}.8"] = page(name, 8, summary, {
            "DESCRIPTION": verbatim(output_of(programs / name, "--help")), "SEE ALSO": "tower(1)"})
    for name, text in files.items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_text(text)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
