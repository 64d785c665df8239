"""The status and the ontology, for MCP."""

from retold.features.admin.status import status as status
from retold.features.memory.ontology import get_ontology as get_ontology
