"""NMF that learns from one batch of rows at a time."""

from pynmf.streaming._minibatch import MiniBatchNMF

__all__ = ["MiniBatchNMF"]
