"""Learn a latent variable by expectation-maximisation, from three noisy copies of it that have missing values.

It prints:
the commoner state of the cause has 0.8
a copy agrees with it 0.9 of the time
"""

import random

import bnet

truth = bnet.loads("var H, Copy[3]; P(H) = 0.8; P(Copy[i] | H) { true -> 0.9; false -> 0.1 }")
cases = truth.sample(20_000, seed=1)

# Leave out the column of the cause, H, and lose a tenth of the other values.
rng = random.Random(1)
table = {}
for name in ["Copy[0]", "Copy[1]", "Copy[2]"]:
    table[name] = [value if rng.random() < 0.9 else None for value in cases[name]]

model = bnet.loads("var H {a, b}; var Copy[3]; P(H) = ?; P(Copy[i] | H) = ?")
fitted = model.fit(table)

# The data cannot say which of 'a' and 'b' stands for true, so look for the more probable one.
commoner = fitted.most_likely("H")
agreement = fitted.query("Copy[0]", given=commoner.states)["true"]
print(f"the commoner state of the cause has {commoner.probability:.1f}")
print(f"a copy agrees with it {agreement:.1f} of the time")
