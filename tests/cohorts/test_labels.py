import random

from tumorlab.cohorts import source_files


def test_a_table_typed_on_windows(folder):
    folder.images("Scans/A.png", "Scans/b.png", "Scans/c.png", "Scans/unlisted.png")
    folder.table(
        "File name;Class;Patient ID;Age;Name;Field strength",
        r"scans\a.PNG;Tumor;007;61;PLANTED^NAME;1,5 T",
        r".\Scans\b.png;NORMAL;007;61;PLANTED^NAME;1,5 T",
        "Scans/c.png;tumor.;7.0;40,5;PLANTED^OTHER;3",
    )
    assert folder.rows("path", "label", "patient") == [
        ["Scans/A.png", "tumor", "007"],
        ["Scans/b.png", "normal", "007"],
        ["Scans/c.png", "tumor", "7"],
    ]
    cohort = folder.load()
    assert cohort.traits.to_dict("list") == {"age": ["61", "61", "40.5"]}
    assert cohort.details["field_strength"].tolist() == [1.5, 1.5, 3]
    assert cohort.passed_over == {"not listed in the table": 1}


def test_the_order_of_rows_does_not_matter(folder):
    rows = [f"{n}.png,{n % 2},p{n // 3}" for n in range(12)]
    folder.images(*(f"{n}.png" for n in range(12)))
    for seed in range(4):
        random.Random(seed).shuffle(rows)
        folder.table("path,label,patient", *rows)
        assert folder.rows("path") == [[f"{n}.png"] for n in range(12)]


def test_a_file_listed_twice(folder):
    folder.images("a.png", "b.png")
    folder.table("path,label", "a.png,yes", "b.png,no", "./A.png,Yes")
    cohort = folder.load()
    assert (len(cohort.table), cohort.passed_over) == (2, {"listed twice in the table": 1})
    folder.table("path,label", "a.png,yes", "b.png,no", "a.png,no")
    assert "lines 2 and 4, a.png: listed twice" in folder.refusal()


def test_every_bad_row_is_named_by_its_line(folder):
    folder.images("a.png", "b.png", "c.png", "d.png")
    folder.path("empty.png").touch()
    folder.table(
        "path,label,patient,split,mask",
        "gone.png,yes",
        "a.png,N/A",
        "b.png,no,1.23E+11",
        "c.png,no,,holdout",
        "d.png,no,,,gone-mask.png",
        "empty.png,no",
        ",no",
    )
    lines = folder.refusal().splitlines()[1:]
    causes = ["not found", "no label", "rounded", "holdout", "gone-mask", "empty", "(no path)"]
    for number, (line, cause) in enumerate(zip(lines, causes, strict=True), 2):
        assert f"line {number}," in line
        assert cause in line.partition(",")[2]


def test_rows_name_series_volumes_and_single_slices(folder):
    folder.series("s", patient="A", count=4)
    folder.volume("v.nii.gz")
    folder.table("path,label,slices", "s,yes,2-3", "v.nii.gz#5,no,", "v.nii.gz,yes,7", "s/IM4,no,")
    assert folder.rows("path", "label", "patient") == [
        ["s/IM2", "yes", "A"],
        ["s/IM3", "yes", "A"],
        ["s/IM4", "no", "A"],
        ["v.nii.gz#5", "no", ""],
        ["v.nii.gz#7", "yes", ""],
    ]


def test_two_tables_in_a_folder_are_ambiguous(folder):
    folder.table("path,label")
    folder.path("Labels.xlsx").touch()
    assert "holds both" in folder.refusal()


def test_source_files_are_those_that_decide_the_cohort(folder):
    folder.images("yes/a.png", "no/b.png", "no/c.png", "mask.png", "no/.hidden")

    def names():
        return [path.name for path in source_files(folder.root, folder.settings())]

    assert names() == ["mask.png", "b.png", "c.png", "a.png"]
    folder.table("path,label,mask", r"YES\a.png,yes,mask.png", "no/b.png,no,")
    assert names() == ["labels.csv", "mask.png", "b.png", "a.png"]
