"""Importing this checks what needs no GPU. Running it checks the kernels."""

import torch

from . import row_max, row_sum


def expect_error(argument: torch.Tensor, kind: type[Exception], text: str) -> None:
    try:
        row_sum(argument)
    except kind as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__} was raised")


# C++ exceptions must cross both ways: the first is thrown by the extension, the second by torch inside it.
expect_error(torch.ones(2, 3), RuntimeError, "needs a CUDA tensor")
expect_error(torch.ones(2), IndexError, "out of range")

if __name__ == "__main__":
    matrix = torch.randn(64, 1000, device="cuda")
    torch.testing.assert_close(row_sum(matrix), matrix.sum(1), atol=1e-3, rtol=1e-4)
    torch.testing.assert_close(row_max(matrix), matrix.amax(1))
