"""What every step needs: errors, files, the workspace, cores and progress."""
