"""What has come in, by which intake knows an event again."""
