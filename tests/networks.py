"""Random networks as `.bn` text, with a full joint table worked out here to check bnet against."""

import itertools
import math
from dataclasses import dataclass
from fractions import Fraction

from hypothesis import strategies as st

import bnet

EXACT_METHODS = ["auto", "enumeration", "elimination", "junction-tree"]
SAMPLERS = ["rejection", "likelihood-weighting", "gibbs", "adaptive-importance"]


@dataclass
class Spec:
    states: dict
    parents: dict
    rows: dict

    @property
    def text(self):
        lines = [f"var {name} {{{', '.join(states)}}}" for name, states in self.states.items()]
        for name, parents in self.parents.items():
            rows = {key: f"[{', '.join(map(str, row))}]" for key, row in self.rows[name].items()}
            if parents:
                body = "; ".join(f"{', '.join(key)} -> {row}" for key, row in rows.items())
                lines.append(f"P({name} | {', '.join(parents)}) {{ {body} }}")
            else:
                lines.append(f"P({name}) = {rows[()]}")
        return "\n".join(reversed(lines))

    def worlds(self, given=None, do=None):
        """Every assignment with its probability, times the weight that the evidence gives it."""
        do = do or {}
        for states in itertools.product(*self.states.values()):
            world = dict(zip(self.states, states, strict=True))
            factors = [world[name] == do[name] if name in do else self._entry(name, world) for name in world]
            factors += [_weight(finding, world[name]) for name, finding in (given or {}).items()]
            yield world, Fraction(math.prod(factors))

    def joint(self, targets, given=None, do=None):
        sums = dict.fromkeys(itertools.product(*(self.states[name] for name in targets)), Fraction(0))
        for world, weight in self.worlds(given, do):
            sums[tuple(world[name] for name in targets)] += weight
        return sums

    def posterior(self, targets, given=None, do=None):
        joint = self.joint(targets, given, do)
        return [weight / sum(joint.values()) for weight in joint.values()]

    def mass(self, given, do=None):
        return self.joint([], given, do)[()]

    def _entry(self, name, world):
        row = self.rows[name][tuple(world[parent] for parent in self.parents[name])]
        return row[self.states[name].index(world[name])]


def _weight(finding, state):
    return finding.weights.get(state, 0) if isinstance(finding, bnet.Likelihood) else finding == state


def random_row(rng, size, weights=(0, 0, 1, 2, 3, 5, 7)):
    row = [rng.choice(weights) for _ in range(size)]
    row[rng.randrange(size)] += 1
    return [Fraction(weight, sum(row)) for weight in row]


def random_spec(rng, count, sizes=(1, 2, 2, 2, 3), most_parents=3, **row_options):
    spec = Spec({}, {}, {})
    for number in range(count):
        name, size = f"V{number}", rng.choice(sizes)
        parents = rng.sample(list(spec.states), rng.randint(0, min(number, most_parents)))
        keys = itertools.product(*(spec.states[parent] for parent in parents))
        spec.rows[name] = {key: random_row(rng, size, **row_options) for key in keys}
        spec.states[name], spec.parents[name] = [f"s{state}" for state in range(size)], parents
    return spec


rngs = st.randoms(use_true_random=True)
awkward_names = st.sampled_from(
    [
        "a b",
        '"',
        "it's",
        "<b>",
        "&",
        "\\",
        "[red]",
        "é",
        "雨",
        "1",
        "01",
        "-1",
        "P",
        "not",
        "rest",
        "a.b",
        "#",
        "=x",
        "%",
        "a,b",
    ]
) | st.text("abAB_ 19.;(){}|/*-", min_size=1, max_size=4).map(lambda text: text.strip() or "x")


@st.composite
def cases(draw, likelihoods=True, **options):
    """A network with zeros, one-state variables and separate parts; some targets; and evidence."""
    rng = draw(rngs)
    spec = random_spec(rng, draw(st.integers(1, 7)), **options)
    names, given = list(spec.states), {}
    for name in rng.sample(names, rng.randint(0, min(3, len(names)))):
        states = spec.states[name]
        given[name] = rng.choice(states)
        if likelihoods and rng.random() < 0.3:
            given[name] = bnet.Likelihood({state: Fraction(rng.randrange(6), 2) for state in states})
    return spec, rng.sample(names, rng.randint(1, min(3, len(names)))), given


def bar(evidence, *others):
    """Evidence as a query writes it, with the bar if there is any."""
    parts = [*(f"{name} = {state}" for name, state in evidence.items()), *others]
    return " | " + ", ".join(parts) if parts else ""


def chain(length, row="{ true -> 0.9; false -> 0.2 }"):
    links = [f"var X{i}; P(X{i} | X{i - 1}) {row}" for i in range(1, length)]
    return "\n".join(["var X0; P(X0) = 0.5", *links])


def grid(size):
    """Each cell depends on those above and to its left."""
    lines = []
    for row, column in itertools.product(range(size), repeat=2):
        parents = [f"G{r}_{c}" for r, c in [(row - 1, column), (row, column - 1)] if min(r, c) >= 0]
        body = [
            "= 0.4",
            "{ true -> 0.8; false -> 0.3 }",
            "{ true, true -> 0.9; true, * -> 0.6; *, true -> 0.4; *, * -> 0.2 }",
        ]
        heading = f"G{row}_{column}" + (f" | {', '.join(parents)}" if parents else "")
        lines.append(f"var G{row}_{column}; P({heading}) {body[len(parents)]}")
    return "\n".join(lines)


def random_event(rng, spec, depth=2):
    """An event as text, and as a test of an assignment."""
    if depth == 0 or rng.random() < 0.25:
        name = rng.choice(list(spec.states))
        state, some = rng.choice(spec.states[name]), spec.states[name][:2]
        return rng.choice(
            [
                (f"{name} = {state}", lambda world: world[name] == state),
                (f"{name} != {state}", lambda world: world[name] != state),
                (f"{name} in {{{', '.join(some)}}}", lambda world: world[name] in some),
            ]
        )
    (first, a), (second, b) = (random_event(rng, spec, depth - 1) for _ in range(2))
    return rng.choice(
        [
            (f"({first} and {second})", lambda world: a(world) and b(world)),
            (f"({first} or {second})", lambda world: a(world) or b(world)),
            (f"not {first}", lambda world: not a(world)),
        ]
    )


def renaming(names):
    """Ten names stand for seven variables and three states."""
    return dict(zip([*(f"V{number}" for number in range(7)), "s0", "s1", "s2"], names, strict=True)).get


def built(spec, names):
    builder, new = bnet.Builder(names[0]), renaming(names)
    for name, states in spec.states.items():
        rows = {tuple(map(new, key)): row for key, row in spec.rows[name].items()}
        parents = [*map(new, spec.parents[name])]
        builder.add(new(name), rows if parents else rows[()], states=[*map(new, states)], parents=parents)
    return builder.build()


def pairs_of_events(count, extra=""):
    """Any two of some events fail together. Every junction tree has a clique of them all, but the diagram is tiny."""
    events = [f"var e{number}; P(e{number}) = 0.01" for number in range(count)]
    pairs = (f"(e{first} and e{second})" for first, second in itertools.combinations(range(count), 2))
    return bnet.loads("\n".join([*events, f"let Top = {' or '.join(pairs)}", extra]))
