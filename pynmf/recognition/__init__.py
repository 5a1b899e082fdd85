"""Max-margin NMF for recognition, the factorisations it builds on, and labelled folders."""

from pynmf.recognition._classifier import MaxMarginNMF
from pynmf.recognition._folder import load_image_folder, load_images
from pynmf.recognition._unsupervised import SemiNMF, SpatialNMF

__all__ = ["MaxMarginNMF", "SemiNMF", "SpatialNMF", "load_image_folder", "load_images"]
