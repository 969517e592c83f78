"""The release number."""

VERSION = "0.5.0"
