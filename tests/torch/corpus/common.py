"""Tiny models and data for the corpus programs. Nothing here communicates."""

from itertools import pairwise

import torch
from torch import nn


def mlp(*widths, norm=False):
    torch.manual_seed(0)
    layers = []
    for n_in, n_out in pairwise(widths):
        layers.append(nn.Linear(n_in, n_out))
        if norm:
            layers.append(nn.BatchNorm1d(n_out))
        layers.append(nn.Tanh())
    return nn.Sequential(*layers)


def batch(rank, step, width, rows=8):
    return torch.randn(rows, width, generator=torch.Generator().manual_seed(1000 * rank + step))


def sgd(model):
    return torch.optim.SGD(model.parameters(), lr=0.1)


def checksum(model):
    return round(sum(p.detach().double().abs().sum().item() for p in model.parameters()), 6)
