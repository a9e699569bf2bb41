"""Exact inference for the rows of a table, whichever values are missing.

`planner` chooses by estimated time between one plan that all the rows share (`shared`), a plan for each row that a
kernel makes (`separate`), and an ordinary query for each row (`queries`). On a hybrid network, `hybrid` first
turns the continuous variables into leaves of a discrete one.
"""
