"""The keyless extractor: dictionaries, a grammar a language, and one model of the conversation."""

from retold.agents.extraction.local.extractor import LocalExtractor

__all__ = ["LocalExtractor"]
