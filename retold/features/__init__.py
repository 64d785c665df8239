"""Each operation once, by feature, with its logic beside it."""
