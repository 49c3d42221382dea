"""What reports are made of: sections, tables, statistics and HTML. Nothing here knows a run or a study."""
