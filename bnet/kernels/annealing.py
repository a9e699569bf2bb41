"""Simulated annealing on a contraction tree, by rotations (Kalachev, Panteleev and Yung, 2021).

A rotation turns `(a b) c` into `(a c) b`, which changes the variables of only the inner product. It is judged by the
ratio of the two steps' costs before and after, so that cheap parts of the tree keep moving as much as dear ones.
"""

from typing import NamedTuple

from bnet.arrays import Array
from bnet.kernels.compiling import kernel
from bnet.kernels.scopes import MAX_AXES
from bnet.kernels.tables import PRODUCTS_PER_ENTRY

# The rows of the scratch space. The first three have a column for each variable, which holds the number of the last
# rotation in which it was marked. The last is the scope of the new inner product.
SCRATCH_ROWS = 4
_IN_B, _IN_RESULT, _IN_A, _NEW_SCOPE = range(SCRATCH_ROWS)


class Tree(NamedTuple):
    """A contraction tree that can be changed in place. Its leaves come first, and its root is last.

    Attributes:
        operands: (nodes, 2) The two operands of each inner node.
        scopes: (nodes, MAX_AXES) The variables of each node, in any order.
        widths: (nodes,) The number of those variables.
        entries: (nodes,) The size of each node's table, as a float.
        products: (nodes,) The multiplications in each node's step, as a float. A leaf has 0.
        sizes: (variables,) The number of states of each variable, as a float.
    """

    operands: Array
    scopes: Array
    widths: Array
    entries: Array
    products: Array
    sizes: Array


@kernel(allocates=False)
def anneal(tree: Tree, first_inner: int, temperatures: Array, uniforms: Array, scratch: Array) -> None:
    """Try a rotation at each inner node, once for each temperature.

    `uniforms` (temperatures, inner nodes) holds random numbers in [0, 1). `scratch` is zeros, of the shape
    (SCRATCH_ROWS, variables + MAX_AXES).
    """
    operands, entries, products = tree.operands, tree.entries, tree.products
    rotation = 0
    for sweep, temperature in enumerate(temperatures):
        for node in range(first_inner, len(operands)):
            # One random number gives two bits and a fraction.
            scaled = 4 * uniforms[sweep, node - first_inner]
            bits = int(scaled)
            inner_side, b_side, uniform = bits & 1, bits >> 1, scaled - bits
            if operands[node, inner_side] < first_inner:
                inner_side = 1 - inner_side
            inner, c = operands[node, inner_side], operands[node, 1 - inner_side]
            if inner < first_inner:
                continue
            a, b = operands[inner, 1 - b_side], operands[inner, b_side]

            rotation += 1
            width, new_entries, inner_products, outer_products = _rotated(tree, a, b, c, node, scratch, rotation)
            old_cost = products[inner] + products[node] + PRODUCTS_PER_ENTRY * entries[inner]
            new_cost = inner_products + outer_products + PRODUCTS_PER_ENTRY * new_entries
            # The Metropolis rule, on the logarithm of the cost.
            is_accepted = new_cost <= old_cost or new_cost * uniform**temperature < old_cost
            if is_accepted and width <= MAX_AXES:
                operands[inner, b_side], operands[node, 1 - inner_side] = c, b
                entries[inner], products[inner], products[node] = new_entries, inner_products, outer_products
                tree.widths[inner] = width
                for axis in range(width):
                    tree.scopes[inner, axis] = scratch[_NEW_SCOPE, axis]


@kernel(allocates=False, internal=True)
def _rotated(
    tree: Tree, a: int, b: int, c: int, result: int, scratch: Array, rotation: int
) -> tuple[int, float, float, float]:
    """Leave the scope of `a c` in the scratch space. Return its width and entries, and the products of both steps."""
    scopes, widths = tree.scopes, tree.widths
    for axis in range(widths[b]):
        scratch[_IN_B, scopes[b, axis]] = rotation
    for axis in range(widths[result]):
        scratch[_IN_RESULT, scopes[result, axis]] = rotation
    width, entries, inner_products, outer_products = 0, 1.0, 1.0, tree.entries[b]
    for operand in a, c:
        for axis in range(widths[operand]):
            variable = scopes[operand, axis]
            if scratch[_IN_A, variable] == rotation:
                continue
            scratch[_IN_A, variable] = rotation
            size = tree.sizes[variable]
            inner_products *= size
            is_in_b = scratch[_IN_B, variable] == rotation
            if is_in_b or scratch[_IN_RESULT, variable] == rotation:
                scratch[_NEW_SCOPE, width] = variable
                width += 1
                entries *= size
                if not is_in_b:
                    outer_products *= size
    return width, entries, inner_products, outer_products
