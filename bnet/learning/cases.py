"""Opening a table whose rows are cases of a network, as opposed to the steps of a sequence."""

from typing import Any

from bnet.data.sources import RecordSource, open_source
from bnet.data.spelling import Names
from bnet.errors import DataError
from bnet.model.dag import Model


def open_cases(table: Any, model: Model, **options: Any) -> RecordSource:
    """Return the records of a table. The `options` are those of `Reader`.

    A column for a template that has parents in the network is refused. It is evidence about those parents, so an
    answer that left it out would be wrong.
    """
    source = open_source(table, model, **options)
    for template in model.templates.values():
        if not template.outside_parents:
            continue
        names = Names([*template.plates, *(f"{template.name}.{name}" for name in template.plates)])
        for title in source.reader.unused:
            without_step, _, _ = title.partition("[")
            if names.find(without_step) is not None:
                raise DataError(
                    f"the column '{title}' of {source.reader.raw_table.name} is about the template '{template.name}', "
                    "and this job reads only the variables outside it; use hmm() or the hmm commands, unroll the "
                    "template, or leave the column out"
                )
    return source
