"""The repository: snapshots of the work tree, the index and commits behind one interface."""
