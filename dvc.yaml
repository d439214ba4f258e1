# fetch → prepare → experiment → compare. Each stage depends on its own part of params.yaml.
vars:
  - experiments: [orbital, brain]

stages:
  # Always runs, in seconds. Later stages depend on its lists of hashes, not on data/raw, which
  # a new clone lacks and which DVC would delete if it were an output.
  fetch:
    foreach: ${experiments}
    do:
      cmd: python src/checkout.py stage fetch ${item} data/manifests/${item}
      always_changed: true
      outs:
        - data/manifests/${item}/images.json
        - data/manifests/${item}/models.json

  prepare:
    foreach: ${experiments}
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
      params:
        - defaults.data
        - defaults.pool
        - ${item}.protocol
        - ${item}.data
        - ${item}.pool
      outs:
        - data/oversampled/${item}

  experiment:
    foreach: ${experiments}
    do:
      cmd: python src/checkout.py stage experiment ${item} data/oversampled/${item} results/${item}
      deps:
        - data/manifests/${item}/images.json
        - data/manifests/${item}/models.json # the code of this experiment's architectures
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
        - src/tumorlab/training
        - src/tumorlab/reporting
        - src/tumorlab/tracking
        - src/tumorlab/experiments
        - src/tumorlab/workflows/experiment.py
      params:
        - defaults.data
        - defaults.split
        - defaults.augmentation
        - defaults.training
        - defaults.evaluation
        - ${item}.protocol
        - ${item}.data
        - ${item}.split
        - ${item}.augmentation
        - ${item}.training
        - ${item}.evaluation
        - ${item}.published
      outs:
        - results/${item}

  compare:
    cmd: python src/checkout.py stage compare results/comparison results/orbital results/brain
    deps:
      - results/orbital
      - results/brain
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
