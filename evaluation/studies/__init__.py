"""One folder for each study: its work, summary and report."""
