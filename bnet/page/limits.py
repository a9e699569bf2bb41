"""The sizes past which a page would be too slow or too large."""

from fractions import Fraction

from bnet.errors import TooLarge
from bnet.notation import number_text

# The entries of all the tables that one click fills. So many take about a second, and 160 MB.
MAX_WORK = 20_000_000
# The probabilities, utilities and parameters that are written in the file.
MAX_NUMBERS = 2_000_000
# The variables of the plan, with the ancestors that are not shown.
MAX_VARIABLES = 20_000
MAX_SHOWN_VARIABLES, MAX_SHOWN_STATES = 1500, 20_000
# The steps of a template that the evidence may run for.
MAX_STEPS = 200


def require_at_most(count: int, limit: int, what: str) -> None:
    """Raise `TooLarge` if the page would have more of something than the limit."""
    if count > limit:
        raise TooLarge(
            f"this page would need {number_text(Fraction(count))} {what}, over the limit of {limit:,}; "
            "take the part around some variables (--around)"
        )


def require_little_work(work: int) -> None:
    """Raise `TooLarge` if a click would fill too many entries of tables."""
    require_at_most(work, MAX_WORK, "table entries for each click")
