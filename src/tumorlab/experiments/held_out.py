"""What a run's models are tested on: the folds' test parts, and the held-out patients."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tumorlab.common.files import digest
from tumorlab.experiments.describing import describe_run, flow_to
from tumorlab.experiments.design import Design
from tumorlab.experiments.outside import in_sequences, name_among, rows_to_test
from tumorlab.experiments.scope import scope_of
from tumorlab.inputs.prepared import Prepared
from tumorlab.results.about import About
from tumorlab.results.result import EXTERNAL


@dataclass(frozen=True)
class Testing:
    """`rows` are cases of `prepared`, each with the folds that are its `voters`."""

    prepared: Prepared
    rows: pd.DataFrame
    is_external: bool = False

    @property
    def voters(self) -> np.ndarray:
        return np.stack(self.rows.voters.tolist())

    @property
    def ending(self) -> str:
        return EXTERNAL if self.is_external else ""

    def described(self, about: About) -> About:
        """`about` is of the same model on the folds."""
        if not self.is_external:
            return about
        run, sequence = describe_run(self.prepared, about.split_key), self.rows.sequence.iloc[0]
        own = run.model_dump(include={"fingerprint", "sketch", "cohort_images", "has_patients"})
        notes = [note for note in run.notes if note not in about.notes]
        return about.model_copy(
            update=own
            | {
                "name": about.name + EXTERNAL,
                "held_out": self.prepared.settings.data.hold_out,
                "notes": [*about.notes, *(f"Held-out patients. {note}" for note in notes)],
                "audit": run.audit,
                "flow": flow_to(self.prepared, sequence),
                "configuration": digest(about.configuration, run.fingerprint),
                "method_key": digest(about.method_key, EXTERNAL),
                "published": None,
            }
        )


def testings(design: Design, sequence: str) -> list[Testing]:
    """The held-out patients come last, if any has this sequence."""
    found = [Testing(design.prepared, design.test_rows(sequence))]
    if external := _in_sequence(design, sequence):
        rows = rows_to_test(external)
        everyone = [np.ones(len(design.folds), bool)] * len(rows)
        found.append(Testing(external, rows.assign(voters=everyone), is_external=True))
    return found


def _in_sequence(design: Design, sequence: str) -> Prepared | None:
    external, layout = design.prepared.external, design.pool.layout
    if external is None:
        return None
    if layout:
        return in_sequences(external, layout, scope_of(design.prepared, design.pool, sequence))
    sequences = external.cohort.table.sequence
    if (own := name_among(set(sequences), sequence)) is None:
        return None
    return replace(external, cohort=external.cohort.subset(sequences.index[sequences == own]))
