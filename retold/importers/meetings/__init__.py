"""What was said and typed in a meeting: WebVTT transcripts, and Zoom's saved chat."""
