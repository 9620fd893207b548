"""Lifecycle policies, the proposals that they produce, and the release that applies them."""
