"""The items of CLAIM 2024 and TRIPOD+AI, each with where the report meets it."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from tumorlab.reporting.tables import Table
from tumorlab.results.result import Result

# `needs` names one of `_LACKS`, without which the report does not meet the item.
_ITEMS = Path(__file__).with_name("checklist.csv")
_LACKS = {
    "training": "This run trained nothing. Take it from the report of the model's training.",
    "external": "Add --hold-out, or run `tumorlab evaluate`; otherwise say that there was none.",
    "both": "This needs an external test in the run. Add --hold-out, or say that it was not done.",
    "patients": "Give patient IDs, or say that the split is not known to be by patient.",
    "traits": "Add columns such as age, sex and site to the table, or describe them yourself.",
    "sites": "Add a column `site` to the table, or say that there was one site.",
}


def checklist(results: Sequence[Result]) -> Table:
    has = {
        "": True,
        "training": any(result.about.experiment != "evaluate" for result in results),
        "external": any(result.about.is_external for result in results),
        "both": len({result.about.is_external for result in results}) == 2,
        "patients": not any(result.caveat or "leaky" in result.marks for result in results),
        "traits": any(row.trait for result in results for row in result.about.characteristics),
        "sites": any(result.about.has_sites for result in results),
    }
    rows = []
    for item in pd.read_csv(_ITEMS, dtype=str, keep_default_na=False).itertuples():
        where, to_add = (item.where, item.author) if has[item.needs] else ("", _LACKS[item.needs])
        status = "author only" if has[item.needs] else "not met"
        if where:
            status = "partly met" if to_add else "met"
        rows.append(
            {
                "Guideline": item.guideline,
                "Item": item.item,
                "Asks for": item.asks,
                "Status": status,
                "Where": where,
                "The author adds": to_add,
            }
        )
    caption = (
        "The items are paraphrased. Submit each guideline's own form: CLAIM 2024 (Tejani et al., "
        "Radiology: Artificial Intelligence) and TRIPOD+AI (Collins et al., BMJ 2024)."
    )
    return Table("checklist", caption, rows)
