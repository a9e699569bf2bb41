"""Runs the command line, as `python -m bnet`."""

from bnet.cli.main import run

run()
