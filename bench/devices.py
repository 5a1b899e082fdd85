"""Default fits of tensors on a GPU, beside plain PyTorch there and pynmf on the host's cores."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import pynmf
from bench._common import clock, table, timed

BUDGET = 8  # Seconds for PyTorch to reach the default fit's loss.


def counts(rows: int, columns: int) -> Any:
    """Counts with a slowly falling spectrum."""
    left, right = (torch.rand(n, 30, device="cuda") ** 4 for n in (rows, columns))
    return torch.poisson(20 * (left / torch.arange(1, 31, device="cuda")) @ right.T)


def hals(X: Any, rank: int) -> Iterator[tuple[Any, Any]]:
    """Coordinate descent from an NNDSVD start. W has one component a row."""
    U, S, V = torch.svd_lowrank(X, rank + 10)
    W, H = ((F[:, :rank] * S[:rank].sqrt()).T.contiguous() for F in (U, V))
    signs = (W.clamp(0).norm(dim=1) * H.clamp(0).norm(dim=1)).ge(
        W.clamp(max=0).norm(dim=1) * H.clamp(max=0).norm(dim=1)
    )
    W, H = ((F * (2 * signs[:, None] - 1)).clamp(1e-12) for F in (W, H))
    while True:
        for own, other, data in ((H, W, X), (W, H, X.T)):
            gram, cross = other @ other.T, other @ data
            mix, cross = gram / gram.diag()[:, None], cross / gram.diag()[:, None]
            mix.fill_diagonal_(0)
            for k in list(range(rank)) * 2:
                torch.clamp(torch.addmv(cross[k], own.T, mix[k], alpha=-1), 1e-12, out=own[k])
        yield W, H


def time_to(error: float, X: Any, rank: int) -> tuple[float, float]:
    """PyTorch's seconds to that error, or its budget, and its error then as a ratio."""
    spent, steps = 0.0, hals(X, rank)
    while True:
        start = clock()
        W, H = [next(steps) for _ in range(5)][-1]
        torch.cuda.synchronize()
        spent += clock() - start
        ratio = float(torch.addmm(X, W.T, H, alpha=-1).square_().sum().sqrt()) / error
        if ratio <= 1.0005 or spent > BUDGET:
            return spent, ratio


def rows() -> Iterator[list[Any]]:
    torch.manual_seed(0)
    next(hals(counts(300, 300), 5))  # Loads the libraries.
    for *shape, rank in [
        (2000, 2000, 10),
        (200, 30_000, 10),
        (20_000, 20_000, 20),
        (50_000, 40_000, 20),
    ]:
        X = counts(*shape)
        seconds, model = timed(partial(pynmf.NMF(rank).fit, X))
        on_host, other = timed(partial(pynmf.NMF(rank).fit, X.cpu().numpy()))
        error = model.reconstruction_err_
        yield [
            "{:,} x {:,}".format(*shape),
            rank,
            seconds,
            on_host,
            other.reconstruction_err_ / error,
            *time_to(error, X, rank),
        ]


if __name__ == "__main__" and find_spec("torch"):
    import torch

    if torch.cuda.is_available():
        header = ["X", "rank", "GPU, s", "cores, s", "its error", "PyTorch, s", "its error"]
        table(
            f"{torch.cuda.get_device_name()}, and {pynmf.build_info()['threads']} cores",
            header,
            rows(),
        )
