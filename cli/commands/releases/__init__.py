"""Commands that publish and list releases."""
