"""Templates, run as scans over sequences of any length."""
