"""The sum and the maximum of each row of a float32 matrix on the GPU."""

import torch

from . import _C  # noqa: F401 - registers the operators

row_sum = torch.ops.rowkit.row_sum
row_max = torch.ops.rowkit.row_max
