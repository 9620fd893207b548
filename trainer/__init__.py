"""Train skill selectors. `data`, `evaluation`, `jobs` and `pipelines` do not import torch."""
