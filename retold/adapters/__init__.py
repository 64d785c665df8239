"""What Retold calls: hosted models, tool servers and the notebook kernel."""
