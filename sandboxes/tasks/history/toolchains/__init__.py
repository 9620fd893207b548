"""What each language needs to run its tests: in an image, and in the local sandbox."""
