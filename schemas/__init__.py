"""Events, inbound formats and the ontology: data only."""
