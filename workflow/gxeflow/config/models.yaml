# The models. This file is data, so that the Snakefile can read it without importing any of them.
#
# method      its phrase in the report's methods paragraph
# about       what it assumes, for the report's readers (optional)
# module      has the `fit` and `predict` of gxeflow.models.interface.Model
# family      kernel, bayesian, network or baseline. It decides the structures that the model can
#             fit (structures.yaml), and how its memory and time are estimated
# additive    whether its values are sums of allele effects: true, false, or the settings that
#             make them so
# inputs      what it uses beside the records: kernel, calls, pedigree, fixed_markers
# only_structure  one that it runs under whatever the config lists (optional)
# all_records whether a fit on all records has anything to report (default true)
# accelerated whether it can use a GPU (optional)
# fixed       settings that define the model
# settings    JSON Schema of those that users may set, with their defaults
gblup:
  method: GBLUP, by REML
  about: Lines are alike as far as they share marker alleles, whose effects are many, small and additive.
  module: gxeflow.models.mixed.model
  family: kernel
  additive: true
  inputs: [kernel, pedigree, fixed_markers]
  fixed: {kernel: gblup}
  settings: &mixed
    factors:
      description: a whole number from 1 to 10, or auto
      anyOf: [{type: integer, minimum: 1, maximum: 10}, {const: auto}]
      default: auto
    loci:
      description: auto, or 0 for none
      enum: [auto, 0, true, false, null]
      default: null # auto under the structure `auto`, and else 0
    joint: {type: boolean, default: false, description: true or false}
    secondary: {type: boolean, default: true, description: true or false}
    question: {enum: [auto, tested, untested], default: auto}
    pedigree_weight:
      description: a number from 0 to 1, or auto
      anyOf: [{type: number, minimum: 0, maximum: 1}, {const: auto}]
      default: auto

gk:
  method: the Gaussian kernel, by REML
  about: As GBLUP, but close relatives count for more, which allows for interactions between loci.
  module: gxeflow.models.mixed.model
  family: kernel
  additive: false
  inputs: [kernel, pedigree, fixed_markers]
  fixed: {kernel: gk}
  settings:
    <<: *mixed
    bandwidth: &bandwidth
      description: a number from 0.001 to 100, or auto
      anyOf: [{type: number, minimum: 0.001, maximum: 100}, {const: auto}]
      default: auto

ak:
  method: the arc-cosine kernel, by REML
  about: As GBLUP, with interactions between loci added as far as the records bear them out.
  module: gxeflow.models.mixed.model
  family: kernel
  additive: false
  inputs: [kernel, pedigree, fixed_markers]
  fixed: {kernel: ak}
  settings:
    <<: *mixed
    layers: &layers
      description: a whole number from 1 to 30, or auto
      anyOf: [{type: integer, minimum: 1, maximum: 30}, {const: auto}]
      default: auto

bayesa:
  method: BayesA, by Gibbs sampling
  about: Each marker has an additive effect, and a few may be large.
  module: gxeflow.models.bayes.model
  family: bayesian
  additive: true
  inputs: [kernel, calls]
  fixed: {prior: bayesa}
  settings: &sampler
    iterations:
      description: a whole number, or auto
      anyOf: [{type: integer, minimum: 1, maximum: 10000000}, {const: auto}]
      default: auto
    max_iterations: {type: integer, minimum: 1, maximum: 10000000, default: 20000}
    burn_in: {type: integer, minimum: 0, default: 500}
    thin: {type: integer, minimum: 1, default: 1}
    chains:
      description: a whole number from 1 to 16, or auto
      anyOf: [{type: integer, minimum: 1, maximum: 16}, {const: auto}]
      default: auto
    priors:
      type: object
      default: {}
      properties: &priors
        explained: {type: number, exclusiveMinimum: 0, exclusiveMaximum: 1, default: 0.5}
        degrees_of_freedom: {type: integer, minimum: 1, maximum: 20, default: 5}

bayesb:
  method: BayesB, by Gibbs sampling
  about: Most markers have no effect, and the others an additive one.
  module: gxeflow.models.bayes.model
  family: bayesian
  additive: true
  inputs: [kernel, calls]
  fixed: {prior: bayesb}
  settings:
    <<: *sampler
    priors:
      type: object
      default: {}
      properties:
        <<: *priors
        inclusion: {type: number, exclusiveMinimum: 0, exclusiveMaximum: 1, default: 0.5}
        inclusion_weight: {type: number, minimum: 1, default: 12}

brr:
  method: Bayesian ridge regression, by Gibbs sampling
  about: The same assumptions as GBLUP, fitted by sampling.
  module: gxeflow.models.bayes.model
  family: bayesian
  additive: {kernel: gblup}
  inputs: [kernel, calls]
  fixed: {prior: ridge}
  settings:
    <<: *sampler
    kernel: {enum: [gblup, gk, ak], default: gblup}
    bandwidth: *bandwidth
    layers: *layers

# A network's grid is every combination of the settings that take lists.
mlp:
  method: a deep feed-forward network
  about: It learns any pattern in up to four layers, and needs many records.
  module: gxeflow.models.neural.model
  family: network
  additive: false
  inputs: [kernel, calls]
  accelerated: true
  all_records: false
  fixed: {convolutional: false}
  settings: &network
    layers: &counts
      type: array
      items: {type: integer, minimum: 1, maximum: 10000}
      minItems: 1
      uniqueItems: true
      description: a list of different whole numbers
      default: [1, 2, 3, 4]
    units: {<<: *counts, default: [80, 160, 240, 320, 400]}
    batch: {<<: *counts, default: [56]}
    dropout: &numbers
      type: array
      items: {type: number, minimum: 0, exclusiveMaximum: 1}
      minItems: 1
      uniqueItems: true
      description: a list of different numbers
      default: [0, 0.05, 0.1, 0.2, 0.25, 0.35]
    rate: &rates {<<: *numbers, items: {type: number, exclusiveMinimum: 0}, default: [0.001]}
    optimiser: &optimiser {enum: [rmsprop, adam], default: rmsprop}
    inputs: {enum: [root, cholesky, markers], default: root}
    search: {enum: [halving, exhaustive], default: halving}
    epochs: {type: integer, minimum: 1, default: 1000}
    early_stopping: {enum: [auto, true, false], default: auto}
    patience: &patience {type: integer, minimum: 1, default: 6}
    inner_folds: &inner_folds {type: integer, minimum: 1, maximum: 100, default: 5}
    inner_split: {enum: [auto, lines, cells], default: auto}
    criterion: {enum: [mse, correlation], default: mse}

ann:
  method: a network with one hidden layer
  about: It learns any pattern, and needs many records.
  module: gxeflow.models.neural.model
  family: network
  additive: false
  inputs: [kernel, calls]
  accelerated: true
  all_records: false
  fixed: {convolutional: false}
  settings:
    <<: *network
    layers: &one_layer {<<: *counts, default: [1]}
    units: {<<: *counts, default: [30, 90]}
    batch: {<<: *counts, default: [28, 56]}
    dropout: {<<: *numbers, default: [0.05]}
    rate: {<<: *rates, default: [0.001, 0.005]}
    optimiser: &adam {<<: *optimiser, default: adam}
    inner_folds: {<<: *inner_folds, default: 1}

cnn:
  method: a network with three convolutional layers
  about: It looks for patterns among neighbouring inputs.
  module: gxeflow.models.neural.model
  family: network
  additive: false
  inputs: [kernel, calls]
  accelerated: true
  all_records: false
  fixed: {convolutional: true}
  settings:
    <<: *network
    layers: *one_layer
    units: {<<: *counts, default: [33, 57]}
    filters: {<<: *counts, default: [32, 64]}
    kernel_width: {<<: *counts, default: [3]}
    pool: {<<: *counts, default: [2]}
    dropout: {<<: *numbers, default: [0, 0.05]}
    patience: {<<: *patience, default: 10}
    optimiser: *adam

environment_mean: &baseline
  method: the environment's mean, as a baseline
  about: Every line gets its environment's mean.
  module: gxeflow.models.baselines
  family: baseline
  additive: false
  inputs: []
  only_structure: main
  all_records: false
  fixed: {use_lines: false}
  settings: {}

line_mean:
  <<: *baseline
  method: the environment's mean plus the line's mean deviation elsewhere, as a baseline
  about: A line gets its mean from other environments.
  fixed: {use_lines: true}
