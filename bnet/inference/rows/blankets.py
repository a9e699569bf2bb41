"""The small part of a network that decides one variable's posterior given the rest of a row.

In a complete row that is the variable's Markov blanket. Where a member of the blanket is missing, the part grows by the
blanket of that member, and so on. Sets of rows are held as the bits of an integer, since the search tries many.
"""

import functools
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import CPD, RowCPD, TabularCPD
from bnet.cpds.gaussian import GaussianMixture
from bnet.cpds.hybrid import LinearGaussianCPD
from bnet.data.records import Records
from bnet.data.values import MISSING
from bnet.inference.engine import Engine
from bnet.model.dag import Family


class Neighbourhood(NamedTuple):
    """Some rows, with a smaller model and their records on it, in which the variable has the same posterior."""

    rows: Array
    engine: Engine
    # They have no column for the variable itself.
    records: Records


class Blankets:
    """The Markov blankets of some variables and of their ancestors. No other variable bears on those."""

    def __init__(self, engine: Engine, names: Iterable[str]) -> None:
        self._engine = engine
        self.families = engine.model.ancestry(names)
        self._children: dict[str, list[str]] = {name: [] for name in self.families}
        # Dicts keep their order, where that of a set would depend on the hash seed.
        self._blankets: dict[str, dict[str, None]] = {name: {} for name in self.families}
        for name, family in self.families.items():
            for parent in family.parents:
                self._children[parent].append(name)
            members = dict.fromkeys((*family.parents, name))
            for member in members:
                self._blankets[member] |= members
        for name, blanket in self._blankets.items():
            del blanket[name]

    def around(
        self, name: str, records: Records, is_chosen: Array, trimmed: Array | None = None
    ) -> Iterator[Neighbourhood]:
        """Yield a neighbourhood for the chosen rows that have the variable's whole blanket, and one for the others.

        The rows of the mask `trimmed` lose the values that cannot bear on the variable, so that a conflict among those
        does not leave it without a posterior.
        """
        reached = self._reached(name, records, _as_bits(is_chosen))
        with_gaps = 0
        for member in self._blankets[name]:
            with_gaps |= reached.get(member, 0)
        for bits, inner in (reached[name] & ~with_gaps, [name]), (with_gaps, list(reached)):
            if not bits:
                continue
            rows = np.flatnonzero(_as_mask(bits, records.count))
            kept = {*inner, *(child for member in inner for child in self._children[member])}
            engine, columns = self._part(kept, records, rows)
            columns.pop(name, None)
            if engine.model.is_hybrid and all(_allows_any_numbers(self.families[each].distribution) for each in kept):
                is_reached = {each: _as_mask(own, records.count)[rows] for each, own in reached.items()}
                self._plug_far_gaps(kept, columns, is_reached, len(rows))
            if trimmed is not None and (bits & _as_bits(trimmed)):
                for other, values in columns.items():
                    is_near = _as_mask(self._next_to(other, reached), records.count)
                    values[(trimmed & ~is_near)[rows]] = MISSING if values.ndim == 1 else np.nan
            yield Neighbourhood(rows, engine, Records(len(rows), columns))

    def bearing_on(self, name: str, records: Records) -> dict[str, Array]:
        """Return, for each other column, a mask of the rows in which its value is next to the variable or its gaps."""
        reached = self._reached(name, records, _as_bits(np.ones(records.count, bool)))
        near = {other: self._next_to(other, reached) for other in records.columns if other != name}
        return {other: _as_mask(bits, records.count) & records.present(other) for other, bits in near.items() if bits}

    def _reached(self, name: str, records: Records, chosen: int) -> dict[str, int]:
        """Return the rows in which each variable is joined to the named one by a path of gaps in the moral graph."""

        @functools.cache
        def missing(member: str) -> int:
            return _as_bits(~records.present(member))

        reached, waiting = {name: chosen}, {name: None}
        while waiting:
            current = next(iter(waiting))
            del waiting[current]
            for member in self._blankets[current]:
                before = reached.get(member, 0)
                if added := reached[current] & missing(member) & ~before:
                    reached[member], waiting[member] = before | added, None
        return reached

    def _next_to(self, name: str, reached: Mapping[str, int]) -> int:
        """Return the rows in which a member of a variable's blanket is reached."""
        bits = 0
        for member in self._blankets[name]:
            bits |= reached.get(member, 0)
        return bits

    def _plug_far_gaps(
        self, kept: Collection[str], columns: Mapping[str, Array], is_reached: Mapping[str, Array], count: int
    ) -> None:
        """Put 0 in the continuous gaps that are not reached, which saves integrating them and changes no posterior.

        The wild densities that result would cost a missing state its digits, so rows that have one stay as they are.
        """
        part, has_all_states = Records(count, columns), np.ones(count, bool)
        for member in {each for name in kept for each in (name, *self.families[name].parents)}:
            if self._engine.model.states(member):
                has_all_states &= part.present(member)
        for name, values in columns.items():
            if values.ndim > 1:
                values[has_all_states & ~part.present(name) & ~is_reached.get(name, np.False_)] = 0

    def _part(self, kept: set[str], records: Records, rows: Array) -> tuple[Engine, dict[str, Array]]:
        """Return the model of the `kept` families, and copies of its columns in some rows.

        Their other parents become roots. Those are observed wherever they matter, so any distribution serves them.
        """
        outer = {parent for name in kept for parent in self.families[name].parents} - kept
        columns = {name: values[rows] for name, values in records.columns.items() if name in kept or name in outer}
        model = self._engine.model
        roots = {name: _root(len(model.states(name)), columns.get(name)) for name in self.families if name in outer}
        part = model.with_families(roots)
        is_hybrid = any(self.families[name].distribution.is_hybrid for name in kept)
        return self._engine.on(replace(part, is_hybrid=is_hybrid)), columns


def _root(states: int, values: Array | None) -> Family:
    """Return a uniform root or, for a number, a normal under which none of the values is an outlier."""
    if states:
        return Family((), TabularCPD.uniform(states))
    deviation = 1.0 if values is None else float(np.nanmax(abs(values), initial=1))
    normal = GaussianMixture(np.ones((1, 1)), np.zeros((1, 1, 1)), np.full((1, 1, 1), deviation))
    return Family((), RowCPD.of((), np.zeros(1, np.intp), normal))


def _allows_any_numbers(cpd: CPD) -> bool:
    """Return whether a CPD is a CPT, or else is made of normals that all have a variance."""
    if isinstance(cpd, LinearGaussianCPD):
        return bool(cpd.rows.deviations.all())
    return isinstance(cpd, RowCPD) and (cpd.rows.is_discrete or cpd.densities.rows.as_normals() is not None)


def _as_bits(mask: Array) -> int:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def _as_mask(bits: int, count: int) -> Array:
    packed = np.frombuffer(bits.to_bytes((count + 7) // 8, "little"), np.uint8)
    return np.unpackbits(packed, count=count, bitorder="little").astype(bool)
