"""The command line and the REPL, both derived from the table of commands in `table.py`."""

import importlib

# Importing a module enters its commands in the table. Help lists them in this order.
_TOPICS = ("models", "settings", "queries", "explanations", "interactive", "files", "learning", "hmm", "speech", "help")
for _topic in _TOPICS:
    importlib.import_module(f"bnet.cli.commands.{_topic}")
