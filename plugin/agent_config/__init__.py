"""Read and edit agents' settings files, and record the edits so that they can be reverted."""
