# How the Snakemake Workflow Catalog describes this workflow.
usage:
  mandatory-flags:
    desc: >-
      None. The Snakefile imports the gxeflow package, so run it in a clone, or first install the
      repository with pip into the environment that has Snakemake.
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: true
