"""The compatibility matrices, shipped as the data package `envcheck.matrices`."""
