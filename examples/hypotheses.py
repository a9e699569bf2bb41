"""Show that the most probable hypothesis need not make the most probable prediction.

It prints:
MAP says no
Bayes-optimal says yes, with 0.7
Gibbs says yes 70% of the time
"""

import bnet

verdicts = bnet.example("hypotheses").classify("Prediction", over="Hypothesis")

print("MAP says", verdicts.map.state)
print(f"Bayes-optimal says {verdicts.optimal.state}, with {verdicts.optimal.probabilities['yes']:.1f}")
print(f"Gibbs says yes {verdicts.gibbs.probabilities['yes']:.0%} of the time")
