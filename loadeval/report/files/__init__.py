"""The files for other tools: JUnit, Markdown, CSV and the HdrHistogram log."""
