"""Code fingerprints, and the disk cache of compiled kernels that they key."""
