"""The release, apart from the package's own module so that any layer can read it."""

VERSION = "0.1.0"
