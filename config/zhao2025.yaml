# The design of Zhao and Sheng 2025 (doi:10.1007/s11032-025-01598-6), on two seasons of CIMMYT's
# elite yield trials. docs/studies.md shows the results, and how to point this file at other data.
output: results/zhao2025
paper: zhao2025
datasets:
  cimmyt_eyt_2016:
    source: cimmyt_eyt_2016
    environments: [Bed5IR, Flat5IR, Bed2IR, FlatDrip] # four, as in the paper
  cimmyt_eyt_2017: {source: cimmyt_eyt_2017}
qc: {min_maf: 0} # the paper states no filter
models: [gblup, brr, bayesa, bayesb, ann, cnn, environment_mean, line_mean]
structures: [main, gxe]
schemes:
  cv1: {fraction: 0.2, repeats: 5}
  cv2_sparse: {fraction: 0.3, repeats: 5}
settings:
  # The length of BGLR's default run, as in the paper.
  brr: &sampler {iterations: 1500, burn_in: 500}
  bayesa: *sampler
  bayesb: *sampler
  # One 80/20 split of lines, and the most accurate grid point wins.
  ann: &network {inputs: cholesky, inner_folds: 1, inner_split: lines, criterion: correlation}
  # A partition's two searches take over ten minutes. Remove max_partitions to run all five.
  cnn: {<<: *network, max_partitions: 1}
