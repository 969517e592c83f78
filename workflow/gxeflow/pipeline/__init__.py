"""The workflow's plan and jobs. Only `steps` may use numpy: the Snakefile imports the rest."""
