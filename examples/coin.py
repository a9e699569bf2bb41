"""Estimate a coin's bias from seven heads in ten tosses, without a prior and with a Beta(2, 2) prior.

It prints:
maximum likelihood: 7/10
MAP: 2/3
posterior mean: 9/14
"""

import bnet

coin = bnet.loads("var Heads; P(Heads) = ?")
tosses = {"Heads": [True] * 7 + [False] * 3}

print("maximum likelihood:", coin.fit(tosses).ask("P(Heads)", exact=True))
print("MAP:", coin.fit(tosses, alpha=2, estimate="map").ask("P(Heads)", exact=True))
print("posterior mean:", coin.fit(tosses, alpha=2).ask("P(Heads)", exact=True))
