"""Quality control of marker calls and records. `records` lists the cleaning steps."""
