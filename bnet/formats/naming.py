"""Names that a format cannot hold. They are changed, and the originals kept in a property that bnet reads back."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from urllib.parse import quote, unquote

from bnet.model.dag import Model
from bnet.notation import CONTROL_CHARACTER

NAMES_PROPERTY = "bnet_names"
IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
Rule = Callable[[str], object]


def fitting(names: Sequence[str], is_held: Rule) -> list[str]:
    """Accents go, other characters become `_`, an `x` goes in front if need be, and a number behind."""
    taken, counts, result = set(filter(is_held, names)), dict[str, int](), []
    for name in names:
        if not is_held(name):
            letters = "".join(each for each in unicodedata.normalize("NFKD", name) if not unicodedata.combining(each))
            stem = re.sub(r"[^A-Za-z0-9_]+", "_", letters).strip("_")
            name = stem = stem if is_held(stem) else f"x_{stem}".rstrip("_")
            while name in taken:
                counts[stem] = counts.get(stem, 1) + 1
                name = f"{stem}_{counts[stem]}"
            taken.add(name)
        result.append(name)
    return result


def record(written: Sequence[str], originals: Sequence[str]) -> str:
    """Each changed name with its original, in characters that no format minds. The variable's own comes first."""
    pairs = (f"{new}:{quote(old, '')}" * (new != old) for new, old in zip(written, originals, strict=True))
    return ",".join(pairs)


def restored(model: Model, records: Mapping[str, str]) -> Model:
    """A name that another tool has changed since stays as it is."""
    variables = dict(model.variables)
    for name, text in records.items():
        variable, pairs = variables[name], [part.partition(":") for part in text.split(",")]
        own, others = ({new: unquote(old) for new, _, old in part if old} for part in (pairs[:1], pairs[1:]))
        original, states = own.get(name, name), tuple(others.get(state, state) for state in variable.states)
        if len(set(states)) == len(states) and not CONTROL_CHARACTER.search("".join([original, *states])):
            about = replace(variable.about, label="") if variable.about.label == original != name else variable.about
            variables[name] = replace(variable, name=original, states=states, about=about)
    names = {name: variable.name for name, variable in variables.items()}
    if not records or len(set(names.values())) < len(names):
        return model
    families = {
        names[name]: replace(family, parents=tuple(map(names.__getitem__, family.parents)))
        for name, family in model.families.items()
    }
    return replace(model, variables={variable.name: variable for variable in variables.values()}, families=families)
