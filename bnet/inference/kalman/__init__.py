"""Templates with hidden real variables: Kalman filtering and smoothing, and random sequences of hybrid templates."""
