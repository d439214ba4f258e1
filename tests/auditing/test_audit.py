import json

import numpy as np
import pandas as pd

from tests.heads import COPIES, audit_source, audited, head

BLANK = np.zeros((160, 160), np.uint8)


def column(audit, name):
    return audit.cohort.table.set_index("path")[name]


def warned(audit, words):
    return any(words in warning for warning in audit.warnings)


def test_copies_join_patients_through_one_another_and_across_sequences(tmp_path):
    audit = audited(
        tmp_path,
        {
            "t1/yes/a/1.png": head(0),
            "t1/yes/b/1.png": COPIES["mirrored"](head(0)),
            "t2/yes/b/2.png": head(1),
            "t2/yes/c/1.png": head(1),
            "t1/no/d/1.png": head(2),
            "t2/no/d/1.png": head(3),
        },
    )
    for _, part in audit.cohort.table.groupby("label"):
        assert set(part["group"]) == {part["image"].min()}
    assert warned(audit, "Copies of 2 pictures are filed under different patients")
    assert not warned(audit, "There are no patient IDs")


def test_a_blank_slice_joins_no_patients(tmp_path):
    patients = [f"{label}/{label}-{n}" for label in ("no", "yes") for n in range(4)]
    images = {f"{folder}/1.png": head(seed) for seed, folder in enumerate(patients)}
    audit = audited(tmp_path, images | {f"{folder}/2.png": BLANK for folder in patients})
    assert audit.cohort.table["group"].nunique() == 8
    assert audit.copies == []
    assert warned(audit, "8 blank images")


def test_file_names_do_not_decide_the_groups(tmp_path):
    images = [*map(head, range(5)), COPIES["cropped"](head(0)), COPIES["blurred"](head(3))]
    groupings = []
    for name, order in [("first", images), ("second", images[::-1])]:
        files = {f"{'no' if n % 2 else 'yes'}/{n}.png": each for n, each in enumerate(order)}
        table = audited(tmp_path / name, files, shortcuts=False).cohort.table
        groupings.append(dict(zip(table["image"], table["group"], strict=True)))
    assert groupings[0] == groupings[1]
    assert len(set(groupings[0].values())) == 5


def test_copies_with_different_labels_and_missing_ids_are_warned_of(tmp_path):
    images = {"no/1.png": head(0), "no/2.png": head(1), "yes/3.png": COPIES["halved"](head(0))}
    audit = audited(tmp_path, images)
    assert audit.copies_across("label") == [[0, 2]]
    assert warned(audit, "different labels")
    assert warned(audit, "There are no patient IDs")


def test_a_given_test_set_is_checked_against_training(tmp_path):
    audit = audited(
        tmp_path,
        {
            "Training/no/1.png": head(0),
            "Training/yes/2.png": head(1),
            "Testing/no/3.png": head(2),
            "Testing/yes/4.png": COPIES["turned"](head(1)),
        },
    )
    assert audit.cohort.table["path"][audit.shared_with_test].tolist() == ["Training/yes/2.png"]
    assert warned(audit, "with 1 image outside it")


def test_odd_images_are_named_by_reason(tmp_path):
    odd = {
        "blank": BLANK,
        "very small": head(10, side=32),
        "long and narrow": np.pad(head(11), ((0, 0), (200, 200))),
        "few grey levels": head(12) // 10,
        "mostly noise": np.random.default_rng(0).rayleigh(9, (160, 160)).astype(np.uint8),
        "bright border": 255 - head(13),
        "in colour": COPIES["coloured"](head(14)),
    }
    images = {f"no/{reason}.png": pixels for reason, pixels in odd.items()}
    audit = audited(tmp_path, images | {"yes/1.png": head(0), "yes/2.png": head(1)})
    paths = audit.cohort.table["path"]
    found = {reason: paths[rows].tolist() for reason, rows in audit.oddities.items()}
    assert found == {reason: [f"no/{reason}.png"] for reason in odd}


def test_what_is_logged_names_no_file_or_patient(tmp_path):
    images = {
        f"{label}/PLANTED-{label}-{n}/PLANTED.png": head(side + n, side)
        for label, side in [("no", 100), ("yes", 140)]
        for n in range(6)
    }
    audit = audited(tmp_path, images | {"no/PLANTED-copy/PLANTED.png": head(100, 100)})
    assert warned(audit, "image size (AUC 1.00)")
    assert audit.summary["copies"]["across_patients"] == 1
    assert "planted" not in json.dumps([audit.summary, audit.lines()], allow_nan=False).lower()


def test_navoneels_known_copies_and_its_shortcut_are_found(real_data):
    audit = audit_source(real_data / "navoneel")
    scans = pd.read_csv(real_data / "navoneel-copies.csv", index_col="path")["scan"]
    groups = column(audit, "group")
    assert groups.groupby(scans).nunique().eq(1).all()
    assert audit.copies_across("label") == []
    assert 185 <= groups.nunique() <= 204
    (files,) = [each for each in audit.shortcuts if each.family == "file properties"]
    assert files.flagged
    assert 0.78 < files.auc < 0.88


def test_real_patients_stay_apart(real_data):
    table = audit_source(real_data / "glioma-cohort", shortcuts=False).cohort.table
    assert table["group"].nunique() == table["patient"].nunique()
