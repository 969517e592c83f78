# The study of Crossa et al. 2019 (doi:10.3389/fgene.2019.01168), on the same two seasons of
# CIMMYT's elite yield trials. docs/studies.md shows the results, and how the data differ.
output: results/crossa2019
paper: crossa2019
datasets:
  cimmyt_eyt_2016:
    source: cimmyt_eyt_2016
    environments: [Bed5IR, Flat5IR, Bed2IR, FlatDrip] # FlatDrip is the paper's FLAT2IR
  cimmyt_eyt_2017:
    source: cimmyt_eyt_2017
    environments: [Bed5IR, Flat5IR, FlatDrip] # this season's file lacks BED2IR
qc: {min_maf: 0.05, max_marker_missing: 0.6, min_line_calls: 2001}
models: [gblup, gk, ak, mlp, environment_mean, line_mean]
structures: [single, gxe, auto] # the paper has the first two
schemes:
  cv2: {folds: 5, repeats: 10}
settings:
  # A partition's search takes minutes. Remove max_partitions to run all 50, and add
  # `search: exhaustive` for the published protocol of 1,000 epochs at every grid point.
  mlp: {inputs: cholesky, max_partitions: 5}
