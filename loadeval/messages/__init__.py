"""Every sentence that a report can hold, in English and in Chinese. Imports nothing of ours."""
