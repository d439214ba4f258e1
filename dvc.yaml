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
        - src/tumorlab/data/reading
        - src/tumorlab/data/cohort
        - src/tumorlab/data/tables.py
        - src/tumorlab/data/audit.py
        - src/tumorlab/data/copies.py
        - src/tumorlab/data/fingerprint.py
        - src/tumorlab/data/alignment.py
        - src/tumorlab/data/selection.py
        - src/tumorlab/data/seeds.py
        - src/tumorlab/data/filters.py
        - src/tumorlab/data/crop.py
        - src/tumorlab/data/oversampling.py
        - src/tumorlab/data/pool.py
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
        - src/tumorlab/data/cohort
        - src/tumorlab/data/traits.py
        - src/tumorlab/data/audit.py
        - src/tumorlab/data/copies.py
        - src/tumorlab/data/fingerprint.py
        - src/tumorlab/data/alignment.py
        - src/tumorlab/data/oddities.py
        - src/tumorlab/data/shortcuts.py
        - src/tumorlab/data/identity.py
        - src/tumorlab/data/seeds.py
        - src/tumorlab/data/split.py
        - src/tumorlab/data/augmentation.py
        - src/tumorlab/models/network.py
        - src/tumorlab/models/precision.py
        - src/tumorlab/models/classifier.py
        - src/tumorlab/models/explanation.py
        - src/tumorlab/training
        - src/tumorlab/evaluation
        - src/tumorlab/results.py
        - src/tumorlab/reporting/figures.py
        - src/tumorlab/reporting/pictures.py
        - src/tumorlab/reporting/tables.py
        - src/tumorlab/reporting/methods.py
        - src/tumorlab/reporting/report.py
        - src/tumorlab/reporting/templates/report.html
        - src/tumorlab/tracking/models.py
        - src/tumorlab/workflows/design.py
        - src/tumorlab/workflows/arm.py
        - src/tumorlab/workflows/scoring.py
        - src/tumorlab/workflows/samples.py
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
      - src/tumorlab/reporting
      - src/tumorlab/workflows/report.py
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
