"""Runs the command line, as `python -m bnet`."""

from bnet.cli.main import main

raise SystemExit(main())
