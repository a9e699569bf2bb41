"""Variable elimination for many rows of data, each by a plan of its own, and backwards for the expected counts of EM.

As in `circuits`, no value is over 1, so whatever underflows is negligible beside a result over 1e-250. A row with a
smaller result in any of its components is reported, so that the caller can run it again in logarithms.
"""

from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.kernels.circuits import LARGE_RESULT, SMALLEST_PRODUCT, SMALLEST_SAFE
from bnet.kernels.compiling import kernel
from bnet.kernels.row_plans import Plan, add_messages, find_places, find_steps, list_factors, narrow, observe
from bnet.kernels.row_selection import NONE, Selection, Tables, select

# What can become of a row.
ANSWERED, UNDERFLOWED, TOO_LARGE = 0, 1, 2
# Planning takes about as long as this many products: for each variable of the network, for each chosen table, and
# for each entry of a table whose zeros are traced.
PRODUCTS_PER_VARIABLE, _PRODUCTS_PER_TABLE, _PRODUCTS_PER_TRACED_ENTRY = 12, 150, 4
# Zeros are traced if that takes at most this share of the row's products.
_SHARE_FOR_TRACING = 1 / 4
# A row is a failure if it is too large, and finding that out took over this share of the products that it may have.
_SHARE_FOR_A_FAILURE = 1 / 12
# After so many failures, a row with at least this share of the last one's gaps is planned only once in so many rows.
_MOST_FAILURES, _SHARE_OF_GAPS, _ROWS_FOR_A_TRY = 2, 0.9, 32

# Underflow cannot have touched the digits of a result over this.
_SMALLEST_EXACT = 1e-290
# A call returns after about this many products, so that Ctrl-C is heard.
_PRODUCTS_IN_A_CALL = 2**24


class Results(NamedTuple):
    """The arrays that receive the results.

    Attributes:
        outcomes: (rows,) What became of each row.
        products: (rows,) The number of products in each row's plan, or 0 if it is too large.
        overheads: (rows,) The time that it took to plan each row, as a number of products.
        logs: (rows, target's states) log P(row), or else log P(row, target's state) plus a constant for each row.
            If this has no rows, the rows are only planned.
        counts: Empty, or else like the tables' values. Each entry gains the weighted posterior probability that a row
            used that value. Rows that are impossible, or that are not answered, add nothing.
    """

    outcomes: Array
    products: Array
    overheads: Array
    logs: Array
    counts: Array


class Numbers(NamedTuple):
    """The entries of the tables, with room for those of the messages and of the buckets' products."""

    values: Array
    messages: Array
    products: Array
    in_logs: bool


@kernel(allocates=False)
def run(
    tables: Tables,
    codes: Array,
    weights: Array,
    rows: Array,
    target: int,
    selection: Selection,
    plan: Plan,
    numbers: Numbers,
    out: Results,
) -> int:
    """Evaluate the first few of some rows, and return how many.

    Args:
        tables: The network.
        codes: (rows, variables) The data, as state codes, with -1 for a missing value.
        weights: (rows,) The weight of each row in the counts.
        rows: The positions of the rows to evaluate.
        target: The variable whose posterior is wanted, or NONE.
        selection: Space for a row's selection.
        plan: Space for its plan. A row that needs more products than it has `places` is too large.
        numbers: The tables' values. Its other arrays are as long as `plan.places`.
        out: Receives the results.
    """
    zero = -np.inf if numbers.in_logs else 0.0
    is_counting = len(out.counts) > 0
    room, spent, failures, gaps_in_failure = len(plan.places), 0.0, 0, 0
    for position in range(len(rows)):
        if spent > _PRODUCTS_IN_A_CALL:
            return position
        row, gaps = rows[position], 0
        out.outcomes[row], out.products[row], out.overheads[row] = TOO_LARGE, 0.0, 0.0
        for code in codes[row]:
            gaps += code < 0
        is_like_failure = gaps >= _SHARE_OF_GAPS * gaps_in_failure
        if failures >= _MOST_FAILURES and is_like_failure and position % _ROWS_FOR_A_TRY != 0 and not is_counting:
            continue

        first, missing_count, lookup_count = select(tables, numbers.values, zero, codes[row], row, target, selection)
        chosen, missing = selection.tables[:first], selection.variables[:missing_count]
        end, products, to_plan = _plan_row(tables, numbers.values, zero, codes[row], row, target, chosen, missing, plan)
        out.overheads[row] = to_plan + len(plan.variables) * PRODUCTS_PER_VARIABLE
        spent += out.overheads[row]
        if products > room:
            if to_plan > _SHARE_FOR_A_FAILURE * room:
                failures, gaps_in_failure = failures + 1, gaps
            continue
        out.outcomes[row], out.products[row] = ANSWERED, products
        spent += products
        if is_like_failure:
            failures = max(min(failures, _MOST_FAILURES) - 1, 0)
        if len(out.logs) == 0:
            continue

        logs = out.logs[row]
        for state in range(len(logs)):
            logs[state] = -np.inf
        if end == NONE:
            continue
        end_product = _forwards(plan, numbers, first, end, is_counting)
        lookups = selection.lookups[:lookup_count]
        log_probability = _multiply_roots(plan, numbers, end, lookups)
        if np.isnan(log_probability):
            out.outcomes[row] = UNDERFLOWED
        elif target == NONE:
            logs[0] = log_probability
            if is_counting and log_probability > -np.inf:
                _backwards(plan, numbers, end, end_product, weights[row], out.counts)
                for place in lookups:
                    out.counts[place] += weights[row]
        elif log_probability > -np.inf and not _write_posterior(plan, numbers, target, logs):
            out.outcomes[row] = UNDERFLOWED
    return len(rows)


@kernel(allocates=False, internal=True)
def _plan_row(
    tables: Tables,
    values: Array,
    zero: float,
    codes: Array,
    row: int,
    target: int,
    chosen: Array,
    missing: Array,
    plan: Plan,
) -> tuple[int, float, int]:
    """Return the number of factors in a row's plan, its products, and the time that it took to make, as products.

    There are NONE if the row is seen to be impossible. All the zeros are traced only if the first plan is costly.
    """
    to_plan, to_trace, spent, traces_fully = len(chosen) * _PRODUCTS_PER_TABLE, 0, 0, False
    while True:
        spent += to_plan + to_trace
        observe(tables.scopes, missing, plan)
        if not narrow(tables, values, zero, codes, chosen, plan, traces_fully):
            return NONE, 0.0, spent
        list_factors(tables, codes, row, chosen, missing, plan)
        end, products = add_messages(plan, missing, len(chosen), target)
        if traces_fully:
            return end, products, spent
        for number in range(len(chosen)):
            if tables.has_zeros[chosen[number]]:
                to_trace += plan.factors[number].entries * _PRODUCTS_PER_TRACED_ENTRY
        if to_trace == 0 or to_plan + to_trace > _SHARE_FOR_TRACING * min(products, len(plan.places)):
            return end, products, spent
        traces_fully = True


@kernel(allocates=False, internal=True)
def _write_posterior(plan: Plan, numbers: Numbers, target: int, logs: Array) -> bool:
    """Set the `logs` of the target's possible states. Return False if one that matters may have underflowed."""
    variable = plan.variables[target]
    if variable.count == 1:
        logs[plan.states[variable.first_state]] = 0.0
        return True
    least, most = np.inf, 0.0
    for position in range(variable.count):
        # The target is eliminated last, so its product is still there.
        value = numbers.products[position]
        logs[plan.states[variable.first_state + position]] = value if numbers.in_logs else np.log(value)
        least, most = min(least, value), max(most, value)
    return numbers.in_logs or least >= _SMALLEST_EXACT or most >= LARGE_RESULT


@kernel(allocates=False, internal=True)
def _forwards(plan: Plan, numbers: Numbers, first: int, end: int, keeps_products: bool) -> int:
    """Compute the messages `factors[first:end]`. Return the end of their products, which overlap unless kept."""
    start = 0
    for number in range(first, end):
        message = plan.factors[number]
        variable = plan.variables[plan.axes[message.first_axis - 1].variable]
        count = np.uint64(variable.count)
        product, sums = numbers.products[start:], numbers.messages[message.base :]
        for position in range(count):
            product[position] = 0.0 if numbers.in_logs else 1.0
        filled = 1
        for index in range(message.first_operand, message.end_operand):
            operand = plan.factors[plan.operands[index]]
            source = numbers.messages if operand.is_message else numbers.values
            find_places(plan, plan.operands[index], message.first_axis, operand.span)
            find_steps(plan, plan.operands[index], message.first_axis - 1)
            # The product so far is constant along the new axes. Going backwards reads it before it is overwritten.
            earlier = filled
            for entry in range(operand.span - 1, -1, -1):
                earlier = earlier - 1 if earlier > 0 else filled - 1
                old, new = np.uint64(earlier) * count, np.uint64(entry) * count
                place = np.uint64(plan.places[np.uint64(entry)])
                if numbers.in_logs:
                    for position in range(count):
                        product[new + position] = product[old + position] + source[place + plan.steps[position]]
                else:
                    total = 0.0
                    for position in range(count):
                        term = product[old + position] * source[place + plan.steps[position]]
                        product[new + position] = term
                        total += term
                    sums[np.uint64(entry)] = total
            filled = operand.span
        if numbers.in_logs:
            for entry in range(filled):
                sums[entry] = _sum(product, entry * variable.count, variable.count, True)
        if keeps_products:
            start += filled * variable.count
    return start


@kernel(allocates=False, internal=True)
def _sum(terms: Array, first: int, count: int, in_logs: bool) -> float:
    """Return the sum of `count` terms from `first` on."""
    total, largest = 0.0, -np.inf
    for index in range(first, first + count):
        total, largest = total + terms[index], max(largest, terms[index])
    if not in_logs or largest == -np.inf:
        return total
    total = 0.0
    for index in range(first, first + count):
        total += np.exp(terms[index] - largest)
    return largest + np.log(total)  # type: ignore[no-any-return]


@kernel(allocates=False, internal=True)
def _multiply_roots(plan: Plan, numbers: Numbers, end: int, lookups: Array) -> float:
    """Return the logarithm of the product of the lookups and the factors without axes, or NaN if one is too small."""
    log_sum, product = 0.0, 1.0
    for number in range(end + len(lookups)):
        if number >= end:
            value = numbers.values[np.uint64(lookups[np.uint64(number - end)])]
        elif plan.factors[number].is_used:
            continue
        else:
            source = numbers.messages if plan.factors[number].is_message else numbers.values
            value = source[plan.factors[number].base]
        if numbers.in_logs:
            log_sum += value
            continue
        if value < SMALLEST_SAFE:
            return np.nan
        product *= value
        if product < SMALLEST_PRODUCT:
            log_sum, product = log_sum + np.log(product), 1.0
    return log_sum + np.log(product)  # type: ignore[no-any-return]


@kernel(allocates=False, internal=True)
def _backwards(plan: Plan, numbers: Numbers, end: int, end_product: int, weight: float, counts: Array) -> None:
    """Add the weighted posterior of each table's entries to `counts`.

    Each message is replaced by the posterior of its variables, from which its bucket gets that of the whole clique.
    """
    places, messages = plan.places, numbers.messages
    for number in range(end - 1, -1, -1):
        factor = plan.factors[number]
        if not factor.is_message:
            if not factor.is_used:
                counts[factor.base] += weight
            continue
        count = plan.variables[plan.axes[factor.first_axis - 1].variable].count
        filled = factor.entries * count
        end_product -= filled
        posterior = numbers.products[end_product:]
        for entry in range(factor.entries):
            share = messages[factor.base + entry] if factor.is_used else weight
            total = _sum(posterior, entry * count, count, numbers.in_logs)
            for index in range(entry * count, (entry + 1) * count):
                conditional = np.exp(posterior[index] - total) if numbers.in_logs else posterior[index] / total
                posterior[index] = conditional * share if share > 0 else 0.0

        for position in range(factor.end_operand - 1, factor.first_operand - 1, -1):
            operand = plan.factors[plan.operands[position]]
            # The axes that only later operands have are summed out.
            span, earlier = operand.span * count, 0
            for entry in range(span, filled):
                posterior[np.uint64(earlier)] += posterior[np.uint64(entry)]
                earlier = earlier + 1 if earlier + 1 < span else 0
            filled = span
            if operand.is_message:
                for entry in range(operand.entries):
                    messages[operand.base + entry] = 0.0
            sums = messages if operand.is_message else counts
            find_places(plan, plan.operands[position], factor.first_axis - 1, filled)
            for entry in range(filled):
                sums[places[entry]] += posterior[entry]
