"""The hot loops of inference and learning, as functions over plain arrays that numba compiles.

Importing numba is slow, so import these modules only when `loading` says that a job repays it. Until then, the modules
named `numpy_*` stand in for those of the samplers and of HMMs. They import no numba, and nor do `threads` and the
layouts in `scopes`, `moves` and `sweeps`.

A junction tree query goes through `planning`, which calls `narrowing` (pruning), `ordering` (min-fill), `trees` (bucket
elimination) and `scheduling`, to `propagation`, which runs each step with `contracting` and `blocks`. `annealing`
improves the tree of a hard query, and `differentiation` gives all the marginals of a small network from one circuit.

`circuits` evaluates one arithmetic circuit for many rows of data, and `row_elimination` runs a plan for each row, from
`row_selection` and `row_plans`. `sampling`, `gibbs` and `beliefs` serve the samplers, and `scans` (forward-backward)
and `paths` (Viterbi) serve HMMs. `kalman` filters and smooths, with `kalman_arrays`, `reflections` and the layouts in
`linear_systems`. `emission_scans` scores and counts normal emissions, and `fronts` solves Gaussian networks.

A MAP query goes through `costs`, `partitioning` (mini-buckets) and `buckets` (elimination) to the two searches,
`branching` and `and_or`. A decision diagram is built by `diagrams`, reordered by `sifting`, and summed by
`diagram_sums`.

Structure learning counts and scores in `families`, with `family_counts`, `family_moments` and `gram_regressions`,
and searches in `climbing` and `windows`. It has no stand-ins.

Kernels check neither shapes nor bounds. They spell out loops that NumPy would write as one expression, because numba
compiles a loop much sooner, and because an expression would allocate its result.
"""
