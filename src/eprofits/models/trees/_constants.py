"""What the trees share with their kernels, which import numba."""

LEAF = -1  # in the place of a node's feature
MISSING = 255  # the bin of a missing value
