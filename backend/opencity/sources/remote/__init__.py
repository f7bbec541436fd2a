"""Sources at a URL that the user has named: fetched as far as they are needed, through a cache."""
