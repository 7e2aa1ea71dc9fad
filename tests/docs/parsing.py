"""Checks of a command's words that start nothing."""

import argparse
import os
import re
import runpy
import shlex
import sys
from unittest import mock

import typer.main

from privdrift.cli.config.loading import build_config, read_config
from privdrift.cli.main import app
from support.runs import ROOT

CLI = typer.main.get_command(app)


def subcommand(words):
    """The command that the first words name, and the other words."""
    command, words = CLI, list(words)
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        assert words[0] in command.commands, f"privdrift has no command {words[0]!r}"
        command = command.commands[words.pop(0)]
    return command, words


def flags(command):
    own = {flag for parameter in command.params for flag in parameter.opts} | {"--help"}
    return own.union(*map(flags, getattr(command, "commands", {}).values()))


def mention(text):
    """A command in a sentence may lack arguments, and have placeholders."""
    command, words = subcommand(text.split())
    unknown = set(re.findall(r"--[\w-]+", " ".join(words))) - flags(command)
    assert not unknown, f"privdrift {command.name} has no {unknown}"


def whole(line):
    """Whatever follows the word privdrift must parse, and with a config file it must build."""
    command, words = subcommand(shlex.split(line.split("privdrift ", 1)[1]))
    given = command.make_context(command.name, words).params
    if str(given.get("config")).startswith("examples/"):
        build_config(read_config(ROOT / given["config"]), given["overrides"] or ())


def run_script(file, arguments, name="__main__"):
    with (
        mock.patch.object(sys, "argv", [str(file), *arguments]),
        mock.patch.object(sys, "path", [str(file.parent), *sys.path]),
        mock.patch.dict(os.environ),
    ):
        runpy.run_path(str(file), run_name=name)


class _Parsed(BaseException):
    pass


def benchmark(line):
    """Runs the script until it has parsed its arguments."""
    name, arguments = re.search(r"(\w+\.py)(.*)", line).groups()
    file = ROOT / "benchmarks" / name
    if name == "peak_memory.py":
        return mention(arguments.split("privdrift ", 1)[1])
    if "parse_args(" not in file.read_text():
        assert not arguments, f"{name} takes no arguments"
        return None
    parse = argparse.ArgumentParser.parse_args

    def parse_and_stop(parser):
        parse(parser)
        raise _Parsed

    try:
        with mock.patch.object(argparse.ArgumentParser, "parse_args", parse_and_stop):
            run_script(file, shlex.split(arguments))
    except _Parsed:
        return None
    except SystemExit:
        raise AssertionError(f"{name} refuses the arguments{arguments}") from None
