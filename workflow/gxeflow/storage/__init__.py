"""Files that are whole or absent: result tables, trials, caches and fingerprints."""
