"""Parts of pages: those that several pages share, and those that would crowd their page."""
