"""Benchmarks of bnet beside other libraries. `python -m benchmarks --help` lists the parts.

Each part is a function that takes the folder of networks and prints Markdown tables for docs/performance.md. Its
docstring is its line in the help. Libraries are imported inside the functions that use them, so that a process
whose memory is measured holds only the library under test.
"""
