"""A list of observations, such as `Toss = [heads, ?, tails]`, as a test for each member of its plate."""

from bnet.diagnostics import SourceError
from bnet.language import syntax
from bnet.language.names import Names
from bnet.model.state_diagrams import STATE
from bnet.notation import counted
from bnet.variables import Variable


def tests_of_members(series: syntax.Series, names: Names) -> list[syntax.Condition]:
    """Return `A[0] = a` and `A[2] = b` for `A = [a, ?, b]`."""
    plate = names.declared(series.reference)
    if plate.index is None or series.reference.subscript:
        message = "a list of observations is for a whole plate; for a choice of states, use 'in {...}'"
        raise SourceError(series.span, message)
    if len(series.observations) > plate.index.size:
        members = counted(plate.index.size, "member")
        message = f"this list has {len(series.observations)} items, but '{plate.name}' has {members}"
        raise SourceError(series.span, message)
    name = series.reference.name
    tests: list[syntax.Condition] = []
    for position, observed in enumerate(series.observations):
        if isinstance(observed, syntax.Name):
            member = syntax.Reference(name.span, name, syntax.Name(observed.span, plate.index.label(position)))
            tests.append(syntax.Test(observed.span, member, [observed]))
    in_template = names.template_variables.get(plate.name)
    if in_template and in_template.template.has_end:
        tests += _tests_of_ending(series, names.variables[in_template.prefix + STATE])
    if not tests:
        raise SourceError(series.span, "this list has nothing but gaps")
    return tests


def _tests_of_ending(series: syntax.Series, state: Variable) -> list[syntax.Condition]:
    """Return the tests that a whole sequence reaches the end after its last step, and not before."""
    span, steps = series.span, len(series.observations)

    def has_ended(step: int) -> syntax.Test:
        member = syntax.Reference(span, syntax.Name(span, state.name), syntax.Name(span, str(step)))
        return syntax.Test(span, member, [syntax.Name(span, state.states[-1])])

    is_last_step_observed = isinstance(series.observations[-1], syntax.Name)
    if is_last_step_observed:
        return [has_ended(steps)]
    return [syntax.Negated(span, has_ended(steps - 1)), has_ended(steps)]
