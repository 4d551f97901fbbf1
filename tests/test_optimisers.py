import torch

from hardmode.trainer.optimisers import ClippedAdam


def test_descending_is_torchs_clipping_and_adam():
    ours, theirs = (torch.nn.Parameter(torch.linspace(-1, 2, 7)) for _ in range(2))
    lean, stock = ClippedAdam([ours], 0.1, eps=0.01, fused=True), torch.optim.Adam([theirs], 0.1, eps=0.01)
    for scale in (10, 0.001, 3, 0.01):
        stock.zero_grad()
        (scale * (ours**2 + theirs**2)).sum().backward()
        lean.descend(0.5)
        torch.nn.utils.clip_grad_norm_([theirs], 0.5)
        stock.step()
        torch.testing.assert_close(ours, theirs)
