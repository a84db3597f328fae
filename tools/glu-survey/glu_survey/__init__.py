"""Checks fusion on the gated blocks of transformers, timm and diffusers."""
