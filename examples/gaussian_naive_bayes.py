"""Fit Gaussian naive Bayes to six points, and use it as a scikit-learn estimator and as a network.

It prints:
P(POS) = 0.741528
P(POS | x0 = 5.2, x1 = 6.3) = 0.741528
"""

from bnet.sklearn import NaiveBayes

points = [[3.0, 5.1], [4.1, 6.3], [7.2, 9.8], [2.0, 1.1], [4.1, 2.0], [8.1, 9.4]]
classifier = NaiveBayes().fit(points, ["POS"] * 3 + ["NEG"] * 3)

# The columns are in the order of classifier.classes_, which is NEG, POS.
from_estimator = classifier.predict_proba([[5.2, 6.3]])[0, 1]
from_network = classifier.network_.ask("P(Class = POS | x0 = 5.2, x1 = 6.3)")
print(f"P(POS) = {from_estimator:.6f}")
print(f"P(POS | x0 = 5.2, x1 = 6.3) = {from_network:.6f}")
