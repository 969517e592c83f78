# The demo: a SIMULATED programme of three years at three locations, which needs no download.
# It is used only when no other config names `datasets`. config/README.md lists every key.
datasets:
  simulated:
    simulate: {lines: 200, markers: 500, years: 3, environments: 3, missing_cells: 0.03, trend: 0.6}
models: [gblup, gk, ak, brr, bayesa, bayesb, mlp, ann, cnn, line_mean]
crosses: {count: 10}
structures: [gxe, auto]
schemes:
  cv1: {repeats: 2}
  cv2: {folds: 3}
# The papers' grids are the defaults. These tiny ones, on one partition of each scheme, keep the demo
# short, and are no fair test of the networks. The samplers also fit one partition of each scheme.
settings:
  brr: {max_partitions: 1}
  bayesa: {max_partitions: 1}
  bayesb: {max_partitions: 1}
  mlp: {max_partitions: 1, layers: [2], units: [80], dropout: [0, 0.2], inner_folds: 2}
  ann: {max_partitions: 1, units: [30], batch: [56]}
  cnn: {max_partitions: 1, units: [33], filters: [4], dropout: [0], rate: [0.005], inner_folds: 1, patience: 5}
