"""Exact inference: enumeration, variable elimination, junction trees and arithmetic circuits."""
