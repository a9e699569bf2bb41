"""The command line and the REPL, both derived from the table of commands in `table.py`."""
