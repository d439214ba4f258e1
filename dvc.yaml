# fetch → prepare → experiment → outside → compare, for what `dvc` in params.yaml names.
stages:
  # Always runs, in seconds. Later stages depend on its lists of hashes, not on data/raw, which
  # a new clone lacks and which DVC would delete if it were an output. The lists cover the
  # settings too, since an experiment's entry need not spell out any section.
  fetch:
    foreach: ${dvc.experiments}
    do:
      cmd: python src/checkout.py stage fetch ${item} data/manifests/${item}
      always_changed: true
      params:
        - defaults
        - ${item}
      outs:
        - data/manifests/${item}/images.json
        - data/manifests/${item}/models.json
        - data/manifests/${item}/outside.json

  prepare:
    foreach: ${dvc.experiments}
    do:
      cmd: python src/checkout.py stage prepare ${item} data/oversampled/${item}
      deps:
        - data/manifests/${item}/images.json
        - src/tumorlab/common
        - src/tumorlab/settings
        - src/tumorlab/reading
        - src/tumorlab/cohorts
        - src/tumorlab/datasets
        - src/tumorlab/auditing
        - src/tumorlab/inputs
        - src/tumorlab/workflows/prepare.py
      outs:
        - data/oversampled/${item}

  experiment:
    foreach: ${dvc.experiments}
    do:
      cmd: >-
        python src/checkout.py stage experiment ${item} data/oversampled/${item} results/${item}
        data/finished/experiments/${item}.json
      deps:
        - data/manifests/${item}/images.json
        - data/manifests/${item}/models.json # its settings, and its architectures' code
        - data/oversampled/${item}
        - src/tumorlab/common
        - src/tumorlab/settings
        - src/tumorlab/reading
        - src/tumorlab/cohorts
        - src/tumorlab/datasets
        - src/tumorlab/auditing
        - src/tumorlab/inputs
        - src/tumorlab/ownership
        - src/tumorlab/evaluation
        - src/tumorlab/results
        - src/tumorlab/models
        - src/tumorlab/inference
        - src/tumorlab/kernels
        - src/tumorlab/training
        - src/tumorlab/reporting
        - src/tumorlab/tracking
        - src/tumorlab/experiments
        - src/tumorlab/workflows/experiment.py
      outs:
        - results/${item}
        - data/finished/experiments/${item}.json

  outside:
    foreach: ${dvc.outside}
    do:
      cmd: >-
        python src/checkout.py stage outside ${key} results/${key} results/outside/${key}
        data/finished/outside/${key}.json
      deps:
        - data/manifests/${key}/outside.json
        - results/${key} # which holds the code that trained and scored
        - src/tumorlab/workflows/evaluate.py
        - src/tumorlab/workflows/outside.py
      outs:
        - results/outside/${key}
        - data/finished/outside/${key}.json

  compare:
    cmd: python src/checkout.py stage compare results results/comparison
    params:
      - dvc
    deps:
      - data/finished # DVC takes no list here, so each result leaves its run's ID in one folder
      - src/tumorlab/common
      - src/tumorlab/reading
      - src/tumorlab/cohorts
      - src/tumorlab/settings
      - src/tumorlab/evaluation
      - src/tumorlab/results
      - src/tumorlab/reporting
      - src/tumorlab/workflows/compare.py
    outs:
      - results/comparison/report.html
      - results/comparison/tables
      - results/comparison/figures
      - results/comparison/checklist.csv
      - results/comparison/curves.csv
      - results/comparison/roc.csv
    metrics:
      - results/comparison/metrics.json:
          cache: false

plots:
  - results/comparison/curves.csv:
      template: .dvc/plots/lines.json
      x: epoch
      y: validation_loss
      title: Validation loss
  - results/comparison/roc.csv:
      template: .dvc/plots/lines.json
      x: false_positives
      y: sensitivity
      title: ROC
