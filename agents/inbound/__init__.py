"""The other shapes in which an inbound event is understood with no mapping."""
