"""Runs the command line in this process."""

import json

from typer.testing import CliRunner

from colonygate.cli.main import app


def run(*arguments):
    return CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)


def run_json(*arguments):
    result = run(*arguments, "--json")
    return result.exit_code, json.loads(result.stdout)
