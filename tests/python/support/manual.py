"""The README and docs/, as a reader who types their commands has them."""

import contextlib
import os
import re
import select
import shlex
import signal
import subprocess
from pathlib import Path

from support.program import PATIENCE_SECONDS, ROOT
from support.service import end_trials, eventually

PAGES = {page.name: page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def blocks(text):
    """Pairs of a language and a block's text."""
    return re.findall(r"^ *```(\w*)\n(.*?)^ *```$", text, re.DOTALL | re.MULTILINE)


def files_in(text):
    """The blocks that start with a file's name, as a comment."""
    return {name[1]: block for _, block in blocks(text) if (name := re.match(r"# (\w+\.\w+)\n", block))}


def commands_in(text):
    """Each is one line, without its comment."""
    commands = []
    for language, block in blocks(text):
        if language == "console":
            commands += re.findall(r"^\$ (.+)", block, re.MULTILINE)
        if language in ("sh", "bash", "shell"):
            block = re.sub(r"(^| +)#.*", "", block, flags=re.MULTILINE)
            block = re.sub(r"=\([^)]*\)", lambda array: " ".join(array[0].split()), block)
            lines = re.sub(r" *\\\n *", " ", block).splitlines()
            commands += [line.strip() for line in lines if line.strip()]
    return commands


class Shell:
    """One bash in the working folder, so that a command sees the variables of those before it."""

    def __init__(self, variables, logs):
        self.logs = Path(logs)
        self.logs.mkdir()
        self.bash = subprocess.Popen(
            ["bash", "--norc", "-o", "pipefail"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={name: str(value) for name, value in variables.items()},
            text=True,
            start_new_session=True,
        )

    def _enter(self, command):
        """Returns the exit status, and the file of all that it prints."""
        log = self.logs / str(len(list(self.logs.iterdir())))
        line = f"eval {shlex.quote(command)} </dev/null &>{shlex.quote(str(log))}; echo $?"
        print(line, file=self.bash.stdin, flush=True)
        has_ended = select.select([self.bash.stdout], [], [], PATIENCE_SECONDS)[0]
        assert has_ended, f"`{command}` does not end:\n{log.read_text()}"
        return int(self.bash.stdout.readline()), log

    def run(self, command):
        status, log = self._enter(command)
        assert status == 0, f"`{command}` has the exit status {status}:\n{log.read_text()[-3000:]}"
        return log.read_text()

    def words(self, text):
        """What bash makes of it. An array cannot hold a pipe or a second command."""
        return self.run(f'words=({text}) && printf "%s\\0" "${{words[@]}}"').split("\0")[:-1]

    @contextlib.contextmanager
    def serving(self, command):
        """Gives the address that the command prints. At the end it must stop cleanly."""
        _, log = self._enter(f"{command} &")
        process = int(self.run("echo $!"))

        def address():
            assert Path(f"/proc/{process}").exists(), f"`{command}` has ended:\n{log.read_text()}"
            return re.search(r"(http://127\.0\.0\.1:\d+)\D", log.read_text())

        yield eventually(address)[1]
        self.run(f"kill {process} && wait {process}")

    def close(self, folder):
        """Ends all that it has started. Trials, whose homes are under `folder`, have groups of their own."""
        with self.bash:
            os.killpg(self.bash.pid, signal.SIGKILL)
        for marker in folder.rglob("home.json"):
            end_trials(marker.parent)
