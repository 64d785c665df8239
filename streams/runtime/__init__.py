"""The commit, and what runs stages: workers, Faust, and commands that stand in for a worker."""
