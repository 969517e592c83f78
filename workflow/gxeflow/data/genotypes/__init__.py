"""Readers of marker calls, maps and kinships. `formats` selects the reader for a file."""
