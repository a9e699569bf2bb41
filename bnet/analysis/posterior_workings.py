"""The steps to the posterior of discrete targets: the sums, and then Bayes' rule."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from bnet.analysis import workings
from bnet.analysis.document import Block, Cells, Grid, Heading, line
from bnet.analysis.subjects import Subject, conditional_text
from bnet.analysis.trellis import Trellis
from bnet.inference.exact import enumeration
from bnet.inference.options import Options
from bnet.notation import as_fractions, listing

# Up to this many terms are enumerated, unless the query names a method.
_MAX_ENUMERATED_TERMS = 32
# The marginal likelihood is written out as a sum of up to this many terms.
_MAX_WRITTEN_TERMS = 4


def posterior_steps(subject: Subject, options: Options, sums: Iterator[Block] | None = None) -> Iterator[Block]:
    """Yield the steps to a posterior: the `sums` or else bnet's own, and then Bayes' rule if there is evidence."""
    values, evidence_probability = subject.engine.posterior(subject.targets, subject.findings, options)
    yield from _summation_steps(subject, options) if sums is None else sums

    posterior = as_fractions(values.tolist())
    if subject.findings:
        yield from _bayes_rule(subject, posterior, workings.as_fraction(evidence_probability), options)
    else:
        yield Heading("Add up the terms of each outcome")
        yield posterior_table(subject, posterior)


def posterior_table(subject: Subject, posterior: Sequence[Fraction]) -> Grid:
    """Return the outcomes that fit in a table, with their probabilities."""
    outcomes = subject.outcomes()
    rows: list[Cells] = [[outcomes[each], posterior[each]] for each in _shown_outcomes(subject, posterior)]
    return _outcome_table(["outcome", "probability"], rows, len(outcomes))


def _summation_steps(subject: Subject, options: Options) -> Iterator[Block]:
    """Yield the steps that sum out the other variables: a trellis, an enumeration or a variable elimination."""
    if trellis := Trellis.of(subject, options):
        yield from trellis.forward_backward(subject.targets)
        return
    yield from workings.factorisation(subject)
    term_count = enumeration.term_count(subject.engine.model, subject.targets, subject.known_in_tables)
    if options.method == "enumeration" or (options.method == "auto" and term_count <= _MAX_ENUMERATED_TERMS):
        yield from workings.enumeration_terms(subject)
    else:
        yield from workings.elimination_factors(subject, options.exact)


def _bayes_rule(
    subject: Subject, posterior: Sequence[Fraction], marginal_likelihood: Fraction, options: Options
) -> Iterator[Block]:
    """Yield the table of priors, likelihoods and posteriors, and the marginal likelihood that normalises it."""
    prior_values, _ = subject.engine.posterior(subject.targets, {}, options)
    prior = as_fractions(prior_values.tolist())
    joint = [probability * marginal_likelihood for probability in posterior]

    rows: list[Cells] = []
    outcomes = subject.outcomes()
    for outcome in _shown_outcomes(subject, posterior):
        likelihood: Fraction | str = "undefined"
        if prior[outcome]:
            likelihood = workings.as_shown(joint[outcome] / prior[outcome], exact=options.exact)
        rows.append([outcomes[outcome], prior[outcome], likelihood, joint[outcome], posterior[outcome]])
    yield Heading("Bayes' rule")
    yield line("With h for a hypothesis and e for the evidence, P(h | e) = P(h) × P(e | h) / P(e).")
    yield _outcome_table(["hypothesis", "prior", "likelihood", "prior × likelihood", "posterior"], rows, len(outcomes))

    addition: Cells = []
    if len(joint) <= _MAX_WRITTEN_TERMS:
        for term in joint[:-1]:
            addition += [term, " + "]
        addition += [joint[-1], " = "]
    evidence = conditional_text(listing(subject.evidence), subject.interventions)
    if subject.log_scale:
        evidence += f" / exp({subject.log_scale:.7g})"
    yield line("The marginal likelihood is ", evidence, " = ", *addition, marginal_likelihood, ".")
    if marginal_likelihood == 0:
        yield line("These numbers are below 1e-1000000 and show as 0, so their ratios are taken in logarithms.")
    yield line("Each posterior is prior × likelihood, divided by the marginal likelihood.")


def _shown_outcomes(subject: Subject, posterior: Sequence[Fraction]) -> list[int]:
    """Return the outcomes that fit in a table: the one asked about, and the likeliest others."""
    ranked = sorted(range(len(posterior)), key=lambda outcome: -posterior[outcome])
    if subject.focus is not None:
        ranked.remove(subject.focus)
        ranked.insert(0, subject.focus)
    return sorted(ranked[: workings.MAX_ROWS])


def _outcome_table(header: Sequence[str], rows: list[Cells], outcome_count: int) -> Grid:
    """Return a table of outcomes, with a last row that counts those that are left out."""
    if outcome_count > len(rows):
        rows = [*rows, [f"{outcome_count - len(rows):,} less likely"]]
    return Grid(header, rows)
