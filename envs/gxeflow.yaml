# What the jobs need under `snakemake --sdm conda`.
channels:
  - conda-forge
dependencies:
  - python >=3.14,<3.15  # cyvcf2 has no build for 3.15 yet
  - beautifulsoup4 >=4.15
  - jinja2 >=3.1
  - matplotlib-base >=3.11
  - numpy >=2.5
  - pandas >=3.0
  - platformdirs >=4.13
  - pillow >=12.3
  - pooch >=1.9
  - psutil >=7.2
  - pyyaml >=6.0
  - requests >=2.34
  - scipy >=1.18
  - xlsxwriter >=3.2
  - pip
  - pip:  # what conda-forge lacks, or lacks for this Python
      - bed-reader >=1.3
      - cyvcf2 >=0.35; sys_platform != "win32"
      - itables >=2.9,<3
      - jax >=0.10
      - numba >=0.68,<0.69
      - optax >=0.2.8
      - plotly >=7.3
      - pydantic >=2.14
      - python-calamine >=0.12
      - statsmodels >=0.15
