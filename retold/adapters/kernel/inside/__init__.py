"""Programs that run in processes of their own, where Retold cannot be imported."""
