# Apart from the top dvc.yaml, whose bare `dvc repro` runs every stage. Run one study with:
#   dvc repro tuning/dvc.yaml:tune@brain
vars:
  - ../params.yaml

stages:
  tune:
    foreach: ${dvc.experiments}
    do:
      wdir: ..
      cmd: python src/checkout.py tune ${item} --anonymous --out results/tuning/${item}
      deps:
        - data/manifests/${item}/images.json
        - data/manifests/${item}/models.json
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
        - src/tumorlab/tuning
        - src/tumorlab/workflows/tune.py
      params:
        - defaults
        - ${item}
      outs:
        # Not cached, or `dvc pull` would fail until every study had run. MLflow keeps the models.
        - results/tuning/${item}:
            cache: false
