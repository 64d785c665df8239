"""The extractor that needs no key: dictionaries, a grammar a language, and one model of the conversation."""

from retold.agents.extraction.local.extractor import LocalExtractor

__all__ = ["LocalExtractor"]
