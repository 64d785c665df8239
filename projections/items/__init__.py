"""Items: each state that each has had."""
