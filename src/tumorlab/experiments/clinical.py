"""`--covariates`: a clinical model on the run's own folds, alone and beside each network."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from tumorlab.cohorts.covariates import find_covariates, values_in
from tumorlab.common.files import code_digest, digest
from tumorlab.common.words import counted
from tumorlab.evaluation.calibration import Calibration, fit_calibration
from tumorlab.experiments.design import Arm, Design
from tumorlab.experiments.held_out import Testing
from tumorlab.experiments.split import Fold
from tumorlab.inference.clinical import Clinical
from tumorlab.inference.voting import vote_with_covariates
from tumorlab.reading.values import Covariate
from tumorlab.results.about import About, OddsRatio
from tumorlab.training.clinical import fit_clinical, patient_weights, with_network


@dataclass(frozen=True)
class ClinicalFolds:
    """The clinical model of each fold, on the cases of `arm`'s sequence. `values` go by the
    cohort's rows."""

    design: Design
    arm: Arm
    covariates: list[Covariate]
    values: pd.DataFrame

    @classmethod
    def of(cls, design: Design, arm: Arm) -> Self | None:
        """Refuses a covariate that cannot be read, of the held-out patients too."""
        cohort, external = design.prepared.cohort, design.prepared.external
        if not (covariates := find_covariates(cohort, design.settings.data.covariates or ())):
            return None
        if external:
            values_in(external.cohort, covariates)
        return cls(design, arm, covariates, values_in(cohort, covariates))

    def alone(self) -> list[Clinical]:
        models = []
        for fold in self.design.folds:
            clinical, rows = self._fitted(fold), self._fitting_rows(fold)
            probabilities = clinical.probabilities(self.values.loc[rows.row], np.empty(0))
            models.append(self._with_threshold(clinical, fold, rows, probabilities))
        return models

    def beside_network(self, fold: Fold, calibration: Calibration, plain: np.ndarray) -> Clinical:
        """`plain` are the network's probabilities on the fold's validation cases."""
        rows, trained = (self.design.rows(self.arm, fold, p) for p in ("validation", "train"))
        # Under a split by image, validation holds copies of what the network trained on.
        unseen = ~rows.group.isin(trained.group).to_numpy()
        network, classes = calibration.apply(plain), plain.shape[1]
        prior = np.full(classes, 1 / classes)
        if calibration.intercepts or self.design.settings.training.weighting == "none":
            counts = np.bincount(self._labels(rows if calibration.intercepts else trained))
            prior = counts / counts.sum()
        rows, network = rows[unseen], network[unseen]
        values = self.values.loc[rows.row].reset_index(drop=True)
        joined = with_network(
            self._fitted(fold), prior, values, network, self._labels(rows), rows.group.to_numpy()
        )
        return self._with_threshold(joined, fold, rows, joined.probabilities(values, network))

    def predictions(
        self, testing: Testing, folds: Sequence[Clinical], of_network: pd.DataFrame | None = None
    ) -> pd.DataFrame:
        """As `Result.predictions`. `of_network` are the network's, with `by_fold`."""
        rows, classes = testing.rows, self.design.prepared.cohort.classes
        table = rows[["row", "image", "variant", "filters", "group", "person", "fold"]]
        table = table.assign(label=self._labels(rows), objection="").reset_index(drop=True)
        by_fold = np.zeros((*testing.voters.shape, len(classes)))
        if of_network is not None:
            by_fold = np.stack(of_network.by_fold.tolist())
            table = table.assign(**of_network.filter(["objection", "key_slices", "sequences"]))
        probabilities, thresholds, predicted = vote_with_covariates(
            by_fold, folds, testing.voters, self._values_of(testing)
        )
        by_class = {f"p{index}": column for index, column in enumerate(probabilities.T)}
        return table.assign(predicted=predicted, threshold=thresholds, **by_class)

    def described(
        self, about: About, name: str, folds: Sequence[Clinical], testing: Testing
    ) -> About:
        """`about` is a network's on the same folds."""
        fitted = [fold.model_dump() for fold in folds]
        code = code_digest("evaluation/*.py")
        own = {
            "name": name,
            "covariates": [each.header for each in self.covariates],
            "odds_ratios": _odds_ratios(folds, about.classes),
            "image_weights": [fold.image_weight for fold in folds if fold.image_weight],
            "configuration": digest(about.split_key, name, fitted, code),
            "method_key": digest(name, about.method_key),
            "published": None,
        }
        about = testing.described(about.model_copy(update=own))
        return about.model_copy(update={"notes": [*about.notes, *self._notes(testing)]})

    def _notes(self, testing: Testing) -> list[str]:
        values, notes = self._values_of(testing)[~testing.rows.row.duplicated().to_numpy()], []
        unit = self.design.prepared.unit
        for covariate in self.covariates:
            own, learned = values[covariate.name], self.values[covariate.name].dropna()
            lacking = own.isna() if covariate.is_number else ~own.isin(learned)
            if lacking.any():
                count = counted(lacking.sum(), f"held-out {unit}" if testing.is_external else unit)
                notes.append(f"Filled in: '{covariate.header}' is missing, or new, for {count}.")
        return notes

    def _values_of(self, testing: Testing) -> pd.DataFrame:
        return values_in(testing.prepared.cohort, self.covariates).loc[testing.rows.row]

    def _fitting_rows(self, fold: Fold) -> pd.DataFrame:
        """It chooses no epoch, so it learns from the validation part too."""
        units = self.design.units[self.design.units.sequence == self.arm.sequence]
        return units[fold.parts[units.index].isin(["train", "validation"])].drop_duplicates("row")

    def _fitted(self, fold: Fold) -> Clinical:
        rows = self._fitting_rows(fold)
        values, groups = self.values.loc[rows.row], rows.group.to_numpy()
        return fit_clinical(values, self._labels(rows), groups, self.covariates)

    def _with_threshold(
        self, clinical: Clinical, fold: Fold, rows: pd.DataFrame, probabilities: np.ndarray
    ) -> Clinical:
        """At the network's own working point, so that the two compare fairly."""
        wanted, threshold = self.design.settings.evaluation.sensitivity, 0.5
        if wanted and len(rows):
            known = self._labels(rows), probabilities, rows.group.to_numpy()
            threshold = fit_calibration(*known, calibrate=False, sensitivity=wanted).threshold
        if threshold == 0.5 and self.design.weighs_classes_alike(self.arm):
            fitting = self._fitting_rows(fold)
            labels = self._labels(fitting)
            weights = patient_weights(labels, fitting.group.to_numpy())
            threshold = float(np.average(labels == 1, weights=weights))
        return clinical.model_copy(update={"threshold": threshold})

    def _labels(self, rows: pd.DataFrame) -> np.ndarray:
        return rows.label.map(self.design.prepared.cohort.classes.index).to_numpy(int)


def _odds_ratios(folds: Sequence[Clinical], classes: Sequence[str]) -> list[OddsRatio]:
    """Of each class against the first: for one unit, or against a covariate's first category."""
    logs = defaultdict(list)
    for fold in folds:
        weights = iter(np.subtract(row, row[0]) for row in fold.weights)
        for term in fold.terms:
            own, header = [next(weights) / term.scale for _ in term.usual], term.covariate.header
            if term.covariate.is_number:
                logs[f"{header}, per unit"].append(own[0])
            for level, weight in zip(term.levels[1:], own[1:], strict=False):
                logs[f"{header}: {level} against {term.levels[0]}"].append(weight - own[0])
    return [
        OddsRatio(
            term=term,
            outcome=outcome,
            mean=np.exp(by_fold.mean()),
            lowest=np.exp(by_fold.min()),
            highest=np.exp(by_fold.max()),
        )
        for term, found in logs.items()
        for outcome, by_fold in zip(classes[1:], np.clip(found, -50, 50).T[1:], strict=True)
    ]
