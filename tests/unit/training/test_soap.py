"""The SOAP optimizer."""

import torch

from scunwarp.training.soap import SOAP


def test_soap_solves_an_ill_conditioned_problem_faster_than_adam():
    generator = torch.Generator().manual_seed(0)
    inputs = (
        torch.randn(200, 12, generator=generator) * torch.logspace(0, -2, 12) @ torch.randn(12, 12, generator=generator)
    )
    targets, losses = inputs @ torch.randn(12, 4, generator=generator), []
    for optimizer_class in (SOAP, torch.optim.AdamW):
        weight = torch.nn.Parameter(torch.zeros(4, 12))
        optimizer = optimizer_class([weight], lr=0.03, weight_decay=0)
        for step in range(1, 301):
            optimizer.zero_grad()
            (loss := (inputs @ weight.T - targets).square().mean()).backward()
            optimizer.step()
            if optimizer_class is SOAP:
                optimizer.update_bases(step)
        losses.append(loss.item())
    assert losses[0] < losses[1] / 10
