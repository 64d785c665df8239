"""Extraction by a hosted model that calls tools."""

from retold.agents.extraction.hosted.extractor import HostedExtractor
from retold.agents.extraction.hosted.prompt import Prepared

__all__ = ["HostedExtractor", "Prepared"]
