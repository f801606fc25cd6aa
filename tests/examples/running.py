"""Runs an example as its README says to."""

import os
import signal
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(example, *arguments):
    """Its output, once it has exited 0 and left no process behind."""
    command = [sys.executable, EXAMPLES / example / "run.py", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        try:
            # The agents share its stderr, so one that lived on would keep this waiting.
            out, err = process.communicate(timeout=180)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    assert process.returncode == 0, out + err
    assert "Traceback" not in err, err
    return out


def shown_in_readme(example):
    """The README's `text` block, which is the example's output or a part of it."""
    return (EXAMPLES / example / "README.md").read_text().split("```text\n")[1].split("```")[0]
