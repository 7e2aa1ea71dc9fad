"""A reader who types a page's blocks in turn, into this process, with every run made small."""

import io
import json
import re
import runpy
import shlex
import sys
import tomllib
from contextlib import redirect_stdout
from pathlib import Path
from string import Template
from types import SimpleNamespace

import yaml
from docs.not_run import NOT_RUN
from typer.testing import CliRunner

from docs import given, parsing
from privdrift.cli.config.loading import build_config
from privdrift.cli.main import app
from privdrift.cli.processes import supervisor
from privdrift.cli.processes.jobs import do_job, jobs_of
from privdrift.cli.run_folder import opening, serving
from privdrift.monitor import Monitor
from privdrift.streams.progress import silent
from support.runs import sets
from support.topics import Topic, loan

UNKNOWN = (
    "This is neither run nor listed. If it is no command, fence its block as text, toml, python, "
    "json or yaml. If it cannot run in a test, add it to NOT_RUN in tests/docs/not_run.py."
)
_SMALL_STUDY = {
    "cifar20": ("central/ABCD", "data.limit=20"),
    "ood": ("xray/target-C/erm", "data.limit=40", "probes.attacker_steps=100"),
}


class Reader:
    def __init__(self, request, monkeypatch, folder):
        self.request, self.monkeypatch, self.folder = request, monkeypatch, folder
        self.names, self.shell, self.swaps = given.variables(), {}, {}
        self.brokers = self.endpoint = None
        self.whole = {"DIR"}
        """The run folders whose runs keep their size."""
        self._resolve = opening.resolve_config
        monkeypatch.chdir(folder)
        monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        monkeypatch.setattr(opening, "resolve_config", self._small_config)
        monkeypatch.setattr(supervisor, "supervise", _jobs_in_turn)
        monkeypatch.setattr(serving, "time", SimpleNamespace(sleep=_ctrl_c))

    def read(self, block):
        if block.title:
            Path(block.title).write_text(block.text)
        if block.language == "sh":
            for command, comment in block.commands():
                self.type(command, comment)
        elif block.language == "python":
            exec(compile(block.text, block.place, "exec"), self.names)
        elif block.language == "toml":
            table = tomllib.loads(block.text)
            if "superlink" not in table:  # Flower's own config
                build_config(table)
                Path("run.toml").write_text(block.text)
        elif block.language in ("json", "yaml"):
            (json.loads if block.language == "json" else yaml.safe_load)(block.text)
        elif block.language == "text":
            assert not re.search(r"^(privdrift|python|make) ", block.text, re.M), "fence it as sh"
        else:
            assert block.title or block.place.startswith("quick-start.md"), UNKNOWN

    def close(self):
        for monitor in (value for value in self.names.values() if isinstance(value, Monitor)):
            monitor.close()

    def type(self, line, comment=""):
        try:
            check = next((check for start, _, check in NOT_RUN if re.match(start, line)), None)
            return check(line) if check else self._run(line, comment)
        except Exception as error:
            error.add_note(f"The command: {line}")
            raise

    def _run(self, line, comment):
        if captured := re.fullmatch(r"(\w+)=\$\((.+)\)", line):
            with redirect_stdout(io.StringIO()) as printed:
                self.type(captured[2])
            self.shell[captured[1]] = printed.getvalue().strip()
            return
        self._use_services(line)
        match shlex.split(Template(self._swapped(line)).substitute(self.shell)):
            case ["privdrift", *words]:
                self._privdrift(words, comment)
            case ["python", "-m", module, *words]:
                self.monkeypatch.setattr(sys, "argv", [module, *words])
                self.monkeypatch.delitem(sys.modules, module, raising=False)
                runpy.run_module(module, run_name="__main__")
            case ["python", script, *words]:
                parsing.run_script(Path(script), words)
            case ["cd", folder]:
                self.monkeypatch.chdir(folder)
            case _:
                raise AssertionError(UNKNOWN)

    def _privdrift(self, words, comment=""):
        for folder in given.RUNS.keys() & words:
            if not Path(folder).exists() and (folder == "DIR" or "--out" not in words):
                self.type(f"privdrift run {given.RUNS[folder]} --out ./{folder}")
        new = f"new-{len(list(Path().glob('new-*')))}"
        words = [{"NEW": new, "SNAPSHOT": "1"}.get(word, word) for word in words]
        words = [re.sub(r"(^|=)~?/", r"\1./", word) for word in words]  # stay in the folder
        result = CliRunner().invoke(app, [*words, *_additions(words)], catch_exceptions=False)
        stated = re.search(r"exits with (\d+)", comment)
        gate = words[0] in ("check", "reaudit") or "--fail-on-alert" in words
        allowed = [int(stated[1])] if stated else [0, 3, 4] if gate else [0]
        assert result.exit_code in allowed, result.output

    def _small_config(self, file, out, overrides):
        """The config must hold as it is written, before it is made small."""
        config, small = self._resolve(file, out, overrides), ["monitor.port=0"]
        assert config.log.brokers in (None, self.brokers), "this would reach another broker"
        if config.storage.url:
            assert self.endpoint, "this would reach a real bucket"
            assert config.storage.endpoint == self.endpoint, "this would reach a real bucket"
        if config.out.name not in self.whole and not config.trainer.topic:
            small += ["learner.epochs=1", "probes.attacker_steps=100"]
            small += ["data.stop_at_end=true" if config.data.topic else "data.limit=40"]
        return self._resolve(file, out, [*overrides, *small])

    def _use_services(self, line):
        """The pages' broker, topic and bucket become those of the tests."""
        configs = [Path(word) for word in line.split() if word.endswith(".toml")]
        text = line + "".join(re.sub("#.*", "", file.read_text()) for file in configs)
        if ":9092" in text and self.brokers is None:
            self.brokers = self.request.getfixturevalue("kafka")
            topic = Topic(self.brokers, self.folder)
            topic.write([loan(number) for number in range(600)])
            self.swaps |= {r"\b[\w.]+:9092": self.brokers, r"\bloans\b": topic.name}
        if "s3://" in text and self.endpoint is None:
            bucket = self.request.getfixturevalue("s3")
            self.endpoint = bucket["endpoint"]
            self.swaps |= {r"s3://[\w/]+": bucket["url"], r"https://s3[\w.]+": self.endpoint}
        for file in configs:
            file.write_text(self._swapped(file.read_text()))

    def _swapped(self, text):
        for pattern, local in self.swaps.items():
            text = re.sub(pattern, local, text)
        return text


def _additions(words):
    if words[0] == "serve":
        return sets("monitor.port=0")
    if words[0] == "study" and "claims" in words:  # its cells set data.limit themselves
        return ["--only", "ample/joint", "--workers", "0", *sets("learner.epochs=1")]
    if words[0] == "study" and words[1] in _SMALL_STUDY:
        cell, *small = _SMALL_STUDY[words[1]]
        only = [] if "--only" in words else ["--only", cell]
        return [*only, "--seeds", "1", "--workers", "0", *sets("learner.epochs=1", *small)]
    if any(word.startswith("dp.canaries=") for word in words):  # CONFIG is then one with DP
        return sets("dp.noise=1", "dp.steps=2")
    return []


def _jobs_in_turn(config, folder):
    for job in jobs_of(config):
        do_job(job, config, folder, silent, supervised=True)


def _ctrl_c(seconds):
    raise KeyboardInterrupt
