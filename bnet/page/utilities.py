"""The utilities of a page, each as a sum of tables over discrete variables, or as a continuous variable."""

from bnet.errors import QueryError
from bnet.inference.decisions.problem import Problem
from bnet.inference.decisions.solver import exact_only
from bnet.inference.decisions.terms import Term, Terms
from bnet.inference.engine import Engine
from bnet.model.dag import Model
from bnet.model.decisions import NO_UTILITIES, first_known
from bnet.model.evidence import Evidence
from bnet.page.continuous import require_discrete_parents


def split_utilities(model: Model) -> tuple[Model, dict[str, list[Term]]]:
    """Return the terms of each discrete utility, and the model with any auxiliary variables that they are over."""
    if model.decisions and not model.utilities:
        raise QueryError(NO_UTILITIES)
    discrete = [name for name in model.utilities if model.states(name)]
    if not discrete:
        return model, {}
    for name in discrete:
        require_discrete_parents(model, name)
    # The reader may intervene on any variable, so all count as known, and none is replaced by its definition.
    known = dict.fromkeys(model.ancestry(discrete), len(model.decisions)) | first_known(model)
    problem = Problem(Engine(model), Evidence(), known)
    with exact_only():
        terms = {name: Terms(problem, exact=False, utilities=[name]).terms for name in discrete}
    return problem.model, terms
