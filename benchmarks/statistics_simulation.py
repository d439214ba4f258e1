"""Check the intervals and the paired tests on simulated patients with correlated slices.

python benchmarks/statistics_simulation.py --help
"""

import argparse
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import stats
from scipy.special import softmax

from tumorlab.evaluation.comparison import compare
from tumorlab.evaluation.scored import Scored
from tumorlab.evaluation.summary import summarise

MIN_COVERAGE = 0.92
MAX_WIDTH = 1.4
PREVALENCE = 0.2
POPULATION = 120_000  # patients whose metrics stand for the truth
MIXES = {"1:1": (1 / 2, 1 / 2), "1:3": (1 / 4, 3 / 4), "3 classes": (0.2, 0.3, 0.5)}
MIXES["1:14"] = (1 / 15, 14 / 15)  # two normal patients in 30


@dataclass(frozen=True)
class Scenario:
    patients: int
    mix: str
    accuracy: float  # of a model that tells two equally common classes apart
    correlation: float = 0.5  # between the scores of a patient's slices
    random_mix: bool = False  # class counts vary between cohorts, as in a consecutive series

    def __str__(self) -> str:
        return f"{self.patients} | {self.mix} | {self.accuracy:.0%}"

    def draw(self, random: np.random.Generator, gains: tuple[float, ...] = (0,)) -> list[Scored]:
        """One cohort, scored by a model per gain in separation. Models share half their noise."""
        shares = MIXES[self.mix]
        evenly = (np.arange(self.patients) + 0.5) / self.patients
        places = np.sort(random.random(self.patients)) if self.random_mix else evenly
        classes = np.searchsorted(np.cumsum(shares), places)
        # 1 to about 20 slices, 5 on average
        patient = np.repeat(
            np.arange(self.patients), 1 + random.negative_binomial(2, 1 / 3, self.patients)
        )
        labels = classes[patient]

        def noise() -> np.ndarray:
            own = random.normal(size=(self.patients, len(shares)))[patient]
            slices = random.normal(size=own.shape)
            return np.sqrt(self.correlation) * own + np.sqrt(1 - self.correlation) * slices

        common, models = noise(), []
        for gain in gains:
            separation = np.sqrt(2) * stats.norm.ppf(self.accuracy) + gain
            scores = separation * np.eye(len(shares))[labels] + (common + noise()) / np.sqrt(2)
            chances = softmax(separation * scores, axis=1)
            models.append(Scored(labels, chances, chances.argmax(axis=1), patient, patient % 5))
        return models

    def summary(self, random: np.random.Generator) -> dict:
        return summarise(self.draw(random)[0], "abc"[: len(MIXES[self.mix])], PREVALENCE)


def check_intervals(
    scenario: Scenario, repeats: int, seed: int, population: int = POPULATION
) -> dict[str, tuple[float, float]]:
    """Per metric: the coverage, and the mean width over 3.92 standard deviations of the estimates.

    Cohorts in which a metric is undefined are left out for that metric.
    """
    random = np.random.default_rng(seed)
    truth = replace(scenario, patients=population).summary(random)
    summaries = [scenario.summary(random) for _ in range(repeats)]
    results = {}
    for metric in truth["intervals"]:
        rows = [
            (one[metric], *one["intervals"][metric]) for one in summaries if one[metric] is not None
        ]
        values, low, high = np.array(rows).T
        covered = (low <= truth[metric]) & (truth[metric] <= high)
        results[metric] = (covered.mean(), (high - low).mean() / (3.92 * values.std()))
    return results


def simple_tests(first: Scored, second: Scored) -> dict[str, float]:
    """P-values of the usual tests that respect patients, for two classes."""
    labels, patient = first.labels, first.groups
    sizes = np.bincount(labels)
    gained = (first.predicted == labels).astype(int) - (second.predicted == labels)
    totals = np.bincount(patient, gained / sizes[labels])
    means = np.bincount(patient, gained) / np.bincount(patient)
    accuracy = [stats.ttest_1samp(x, 0).pvalue if x.any() else 1.0 for x in (totals, means)]

    def placements(scored: Scored) -> np.ndarray:
        scores = scored.probabilities[:, 1]
        below = stats.rankdata(scores)
        for label in (0, 1):
            below[labels == label] -= stats.rankdata(scores[labels == label])
        return np.where(labels == 1, below / sizes[0], 1 - below / sizes[1])

    moved = placements(first) - placements(second)
    difference = moved[labels == 1].mean()
    pulls = np.bincount(patient, (moved - difference) / sizes[labels])
    error = np.sqrt(len(pulls) * pulls.var(ddof=1))
    area = 2 * stats.norm.sf(abs(difference) / error) if error else 1.0
    return {"t on totals": accuracy[0], "t on means": accuracy[1], "clustered z": area}


def check_tests(scenario: Scenario, gain: float, repeats: int, seed: int) -> dict[str, float]:
    """How often each test rejects at 5%, and how often the difference's interval covers."""
    random = np.random.default_rng(seed)
    whole = replace(scenario, patients=POPULATION if gain else 30).draw(random, (gain, 0))
    first, second = (summarise(one, "ab", PREVALENCE) for one in whole)
    outcomes: dict[str, list[bool]] = {}
    for _ in range(repeats):
        better, worse = scenario.draw(random, (gain, 0))
        if len(np.unique(better.groups[better.labels == 0])) < 2:
            continue
        p_values = simple_tests(better, worse)
        for row in compare({("better", "worse"): (better, worse)}):
            metric, (low, high) = row["metric"], row["interval"]
            p_values[metric] = row["p_value"]
            truth = first[metric] - second[metric] if gain else 0
            outcomes.setdefault(f"{metric} covered", []).append(low <= truth <= high)
        for name, p_value in p_values.items():
            outcomes.setdefault(name, []).append(p_value < 0.05)
    return {name: float(np.mean(hits)) for name, hits in outcomes.items()}


def print_intervals(repeats: int, seed: int, correlation: float, random_mix: bool) -> None:
    for patients in (30, 200):
        mixes = [mix for mix in MIXES if not (random_mix and mix == "1:14")]
        scenarios = [
            Scenario(patients, *cell, correlation, random_mix)
            for cell in product(mixes, (0.75, 0.92))
        ]
        results = [check_intervals(one, repeats, seed) for one in scenarios]
        print(f"\n| {patients} patients |", *(f"{s.mix}, {s.accuracy:.0%} |" for s in scenarios))
        print("|---" * (len(scenarios) + 1) + "|")
        for metric in results[0]:
            print(f"| {metric} |", *(f"{_cell(one.get(metric))} |" for one in results), flush=True)


def _cell(result: tuple[float, float] | None) -> str:
    if result is None:
        return ""
    text = f"{100 * result[0]:.1f} / {result[1]:.2f}"
    return text if result[0] >= MIN_COVERAGE and result[1] <= MAX_WIDTH else f"**{text}**"


def print_tests(repeats: int, seed: int, correlation: float, random_mix: bool) -> None:
    columns = ["balanced_accuracy", "t on totals", "t on means", "roc_auc", "clustered z"]
    columns += ["balanced_accuracy covered", "roc_auc covered"]
    print("\n| Patients | Classes | Accuracy |", *(f"{name} |" for name in columns))
    print("|---" * (len(columns) + 3) + "|")
    for cell in product((30, 200), ("1:1", "1:3"), (0.75, 0.92)):
        scenario = Scenario(*cell, correlation, random_mix)
        gains = (0, 3.5 / np.sqrt(scenario.patients))
        equal, unequal = (check_tests(scenario, gain, repeats, seed) for gain in gains)
        cells = (f"{100 * equal[name]:.1f} / {100 * unequal[name]:.1f} |" for name in columns)
        print(f"| {scenario} |", *cells, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=["intervals", "tests"])
    parser.add_argument("--correlation", type=float, default=Scenario.correlation)
    parser.add_argument("--random-mix", action="store_true")
    options = vars(parser.parse_args())
    only = options.pop("only")
    if only != "tests":
        print_intervals(**options)
    if only != "intervals":
        print_tests(**options)
