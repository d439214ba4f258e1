import h5py
import numpy as np
import pytest


@pytest.mark.parametrize("wrapper", ["", "archive/", "Brain Tumor/archive/"])
@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        ("{}", ["", "", ""]),
        ("{}/P{}", ["P1", "", ""]),
        ("{}/P{}/visit", ["P1", "", ""]),
        ("T1/{}", ["", "t1", ""]),
        ("T1/{}/P{}", ["P1", "t1", ""]),
        ("{}/ax_T2/P{}", ["P1", "ax_t2", ""]),
        ("{}/P{}/flair", ["P1", "flair", ""]),
    ],
)
def test_layouts(folder, wrapper, layout, expected):
    for number, label in enumerate(["Tumor", "normal"], 1):
        folder.images(f"{wrapper}{layout.format(label, number)}/a.png")
    rows = folder.rows("label", "patient", "sequence", "given_split")
    assert [row[0] for row in rows] == ["normal", "tumor"]
    assert rows[1][1:] == expected


def test_a_given_split_is_kept_and_spellings_are_one_class(folder):
    folder.images("Training/glioma/a", "Training/no_tumor/a", "Training/no_tumor/b")
    folder.images("Testing/Glioma/a", "Testing/notumor/a")
    assert folder.rows("given_split", "label") == [
        ["test", "glioma"],
        ["test", "no_tumor"],
        ["train", "glioma"],
        ["train", "no_tumor"],
        ["train", "no_tumor"],
    ]


@pytest.mark.parametrize(
    ("folders", "cause"),
    [
        ("yes no dataset/yes dataset/no", "read like classes"),
        ("siteA/tumor siteA/normal siteB/tumor siteB/normal", "read like classes"),
        ("tumor/glioma tumor/meningioma normal", "read like classes"),
        ("Testing/yes Testing/no extra/yes", "the split Testing"),
        ("t1/a t1/b perfusion/a perfusion/b", "the sequence t1"),
        ("x/a x/b z/a z/b", "either level"),
        ("yes/t1 yes/perfusion no/t1", "reads like a sequence"),
        ("yes/p1/t1 yes/p1/localizer no/p2/t1", "tumorlab import"),
        (" ".join(f"p{number}" for number in range(13)), "more likely patients"),
        (".", "no folder for each class"),
        ("yes no .", "a.png: lies outside"),
        ("tumor/p1 tumor/p2", "only the class 'tumor'"),
        ("t1/yes t1/no t2/yes", "t2 has no images of the class no"),
    ],
)
def test_doubtful_layouts_are_refused_with_the_cause(folder, folders, cause):
    folder.images(*(f"{name}/a.png" for name in folders.split()))
    assert cause in folder.refusal()


def test_names_that_only_resemble_other_levels(folder):
    folder.images("tumor_t1/t1/a", "tumor_t1/Thomas/a", "normal_t1/n1/a")
    assert folder.rows("label", "patient", positive="tumor_t1") == [
        ["normal_t1", "n1"],
        ["tumor_t1", "t1"],
        ["tumor_t1", "Thomas"],
    ]


def test_an_outside_test_set_may_hold_one_class(folder):
    folder.images("Testing/yes/t1/p1/a", "Testing/yes/t1/p2/a")
    cohort = folder.load(classes=("normal", "tumor"))
    assert cohort.table[["label", "patient"]].to_numpy().tolist() == [
        ["tumor", "p1"],
        ["tumor", "p2"],
    ]
    assert "'yes' as 'tumor'" in cohort.notes[0]


def test_settings_settle_an_ambiguous_layout(folder):
    folder.images("x/a/1.png", "x/b/1.png", "z/a/1.png", "z/b/1.png")
    assert folder.load(positive="x").classes == ("z", "x")
    assert folder.load(positive="a", sequences="x,z").classes == ("b", "a")


def test_sequences_are_chosen_and_the_rest_counted(folder):
    folder.images("t1/yes/p1/a", "t1/no/p2/a", "t2/yes/P1/a", "t2/no/p1/a")
    assert folder.load().table["patient"].nunique() == 2
    cohort = folder.load(sequences="T2")
    assert set(cohort.table["sequence"]) == {"t2"}
    assert cohort.passed_over == {"another sequence": 2}
    assert "has the sequences t1, t2" in folder.refusal(sequences="flair")


def test_clutter_is_counted(folder):
    folder.images("yes/a.png", "no/a.png")
    for name in ("__MACOSX/yes/._a.png", "yes/.DS_Store", "no/Thumbs.db", "docs/notes.txt"):
        folder.path(name).write_text("clutter")
    cohort = folder.load()
    assert (len(cohort.table), cohort.passed_over.total()) == (2, 4)


def test_every_fault_is_in_one_message(folder):
    folder.images("yes/good.png", "yes/cut.png", "no/good.png")
    cut = folder.path("yes/cut.png")
    cut.write_bytes(cut.read_bytes()[:150])
    folder.path("no/empty.jpg").touch()
    folder.path("unsure/notes.txt").write_text("to do")
    message = folder.refusal()
    assert "3 problems" in message
    for name in (
        "yes/cut.png",
        "no/empty.jpg",
        "unsure: this class has no images",
    ):
        assert name in message


def test_a_missing_or_empty_folder_is_refused(folder):
    assert "holds no images" in folder.refusal()
    folder.root.rmdir()
    assert "does not exist" in folder.refusal()


def test_dicom_ids_name_and_join_patients(folder):
    folder.series("yes/first", patient="A")
    folder.series("no/second", patient="A")
    folder.series("no/third", patient="B")
    folder.series("no", patient="C")
    assert folder.rows("patient") == [["C"], ["first"], ["third"], ["first"]]
    assert "same ID: 1" in folder.load().notes[0]


def test_a_patients_several_series_are_not_mixed(folder):
    for name in ("yes/p1/SE1", "yes/p1/SE2", "no/p2/SE1"):
        folder.series(name, patient=name.split("/")[1], count=3)
    assert "may differ in sequence or plane" in folder.refusal(slices="all")


def test_matlab_files_label_themselves(folder):
    for number, code in enumerate([1, 2, 3], 1):
        with h5py.File(folder.path(f"{number}.mat"), "w", userblock_size=512) as file:
            file["cjdata/image"] = folder.noise(16, 16).astype(np.int16)
            file["cjdata/label"] = [[float(code)]]
            file["cjdata/PID"] = np.array([[ord("7")], [ord(str(number))]], np.uint16)
            file["cjdata/tumorMask"] = np.eye(16, dtype=np.uint8)
        with folder.path(f"{number}.mat").open("r+b") as stream:
            stream.write(b"MATLAB 7.3 MAT-file")
    assert folder.rows("label", "patient") == [
        ["meningioma", "71"],
        ["glioma", "72"],
        ["pituitary", "73"],
    ]
    assert folder.load().table.lesion.all()
    assert folder.load().mask(0).sum() == 16
