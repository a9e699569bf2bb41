"""The methods of `Network`, by job. So that a query starts quickly, the others import what they need when called."""
