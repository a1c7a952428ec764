"""Every sentence of a report, in English and in Chinese."""
