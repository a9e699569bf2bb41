"""Small random damage to a text."""

import re

_SPARE = [*'(){}[],;|=*?-^/%#"\\\n\x00é', "->", "0", "1e999", "-1", "i", "rest", "uniform", "not", "P", "var", "real"]


def mutated(text, rng):
    pieces = re.findall(r"\w+|\s+|.", text)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(pieces))
        other = rng.choice(rng.choice([pieces, _SPARE]))
        pieces[at] = rng.choice(["", other, other, pieces[at] + other])
    return "".join(pieces[: rng.randrange(len(pieces))] if rng.random() < 0.1 else pieces)
