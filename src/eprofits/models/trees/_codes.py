"""What the trees share with their kernels, which import numba."""

LEAF = -1
MISSING = 255  # the bin of a missing value
