# Each experiment (orbital, brain, train) is `defaults` with its own entry laid over it.
# A value such as {default: 5, paper: 1, demo: 1} depends on the run: `demo` applies on the demo
# data, else `paper` under that protocol, else `default`. A plain value always applies.
# docs/settings.md describes every key.

# What `dvc repro` runs: experiments of this file, and outside cohorts on which to score their
# models. docs/dvc.md shows how to put your own here.
dvc:
  experiments: [orbital, brain]
  outside: {}

defaults:
  protocol: strict
  data:
    source: demo
    labels: null
    target: null
    segment: null
    positive: null
    patient: null
    traits: null
    covariates: null
    hold_out: null
    cohort_name: null
    sequences: null
    slices: null
    max_groups: null
    control: none
  pool:
    region: null
    crop: none
    size: 224
    channels: auto
    masks: true
    data_seed: 0
    per_class: none
    known_cohorts: []
    filter_choice: {default: shared, paper: by-class}
    normal_filters: []
    tumor_filters: []
  split:
    by: {default: group, paper: image}
    folds: {default: 5, paper: 1, demo: 1}
    repeats: 1
    copies_in: {default: training, paper: all}
    proportions: [70, 15, 15]
  augmentation:
    flip: true
    rotate_degrees: 15
    shift: 0
    shear_degrees: 0
    zoom: 0
    brightness: 0.2
    views: null
  training:
    models: [resnet50]
    seed: 0
    epochs: 15
    batch_size: 32
    learning_rate: 0.001
    adam_epsilon: 1.0e-7
    dropout: 0
    trainable_blocks: 0
    patience: {default: 10, paper: null}
    keep: {default: best, paper: last}
    weighting: {default: balanced, paper: none}
    precision: auto
  evaluation:
    calibrate: {default: true, paper: false}
    sensitivity: null
    prevalence: null
  tuning:
    trials: 30
    space:
      learning_rate: {low: 1.0e-5, high: 0.01, log: true}
      dropout: {low: 0, high: 0.7}
      epochs: {low: 5, high: 30}
    inner_folds: auto
    prune: true
  published: null

orbital:
  protocol: strict
  data:
    source: demo
  pool:
    per_class: auto
    known_cohorts:
      - {class_sizes: [20, 113], per_class: 702}
      - {class_sizes: [24, 85], per_class: 780}
    normal_filters: [
      gaussian_blur 0.5, gaussian_blur 1, gaussian_blur 2, gaussian_blur 3,
      median 0.5, median 1, median 2, median 3,
      unsharp_mask 0.5, unsharp_mask 1, unsharp_mask 2, unsharp_mask 3,
      sharpness 0.5, sharpness 1, sharpness 1.5, sharpness 2, sharpness 3, sharpness 4,
      edge_enhance, edge_enhance_more, brightness 0.5, contrast 0.5]
    tumor_filters: [
      median 1, sharpness 0.5, sharpness 1, sharpness 3, sharpness 4, unsharp_mask 1.5]
  split:
    proportions: [80, 10, 10]
  augmentation:
    rotate_degrees: 40
    shift: 0.2
    shear_degrees: 0.2
    zoom: 0.2
    brightness: 0
  training:
    models: [orbital-cnn]
    epochs: {default: 80, demo: 10}
    batch_size: 64
    learning_rate: {default: 0.001, paper: 0.01}
    dropout: 0.5
  evaluation:
    sensitivity: null
  tuning:
    space:
      learning_rate: {low: 1.0e-5, high: 0.01, log: true}
      dropout: {low: 0, high: 0.7}
      epochs: {low: 10, high: 80}
  published:
    citation: Allam, Salem and Alfonse 2024, doi:10.1007/s00521-023-09406-y
    data: a private orbital cohort
    results:
      t1-orbital-cnn: {accuracy: 0.98}
      t2-orbital-cnn: {accuracy: 0.97}
    settings: {epochs: 80, batch_size: 64, learning_rate: 0.01}

brain:
  protocol: strict
  data:
    source: demo
  pool:
    crop: canny
  split:
    proportions: [185, 48, 20]
  augmentation:
    rotate_degrees: 15
    brightness: 0.2
    views: {default: null, demo: 3}
  training:
    models: [brain-cnn, vgg16, resnet50, inception-v3]
    epochs: 15
    batch_size: 32
    learning_rate: 0.001
    adam_epsilon: 1.0e-8
    dropout: 0
    trainable_blocks: {default: 0, paper: 1}
  evaluation:
    sensitivity: null
  published:
    citation: Brain tumor classification in MRI image using convolutional neural network, 2020
    data: Navoneel's 253 images
    results:
      brain-cnn: {accuracy: 1.0, precision: 1.0, recall: 1.0, f1: 1.0, train_seconds: 3085}
      vgg16: {accuracy: 0.96, precision: 0.93, recall: 1.0, f1: 0.97, train_seconds: 6846}
      resnet50: {accuracy: 0.89, precision: 0.87, recall: 0.93, f1: 0.9, train_seconds: 9091}
      inception-v3: {accuracy: 0.75, precision: 0.77, recall: 0.71, f1: 0.74, train_seconds: 5630}
    settings: {epochs: 15, batch_size: 32}

train:
  pool:
    crop: canny
  augmentation:
    views: auto
  training:
    models: [dinov2]
    epochs: 30
    dropout: 0.2

# What --quick changes.
quick:
  max_groups: 12
  per_class: 48
  folds: 1
  epochs: 2
  views: 1
  trials: 3
