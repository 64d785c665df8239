"""What fusion has decided: entities, facts, relations and reviews."""
