"""From a user's files to a dataset: parts, then sheets, then tables, then facts and a report."""
