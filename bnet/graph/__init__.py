"""Algorithms on structure alone: elimination orders, bucket trees, contraction plans and cutsets."""
