# The three kernels on a public CIMMYT wheat trial; resources/datasets.yaml has its credit.
output: results/wheat599
datasets:
  wheat599: {source: wheat599}
models: [gblup, gk, ak]
structures: [single, main, gxe, auto]
schemes:
  cv1: {repeats: 5}
  cv2: {folds: 5}
