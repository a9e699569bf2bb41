"""The functions of `numpy_fronts`, compiled."""

from bnet.kernels import numpy_fronts as plain
from bnet.kernels.compiling import allow_in_kernels, kernel

allow_in_kernels(plain.factorise, plain.absorb, plain.substitute, plain.fill_roots, plain.inherit_root)
solve = kernel(allocates=False)(plain.solve)
