"""The one reader of vector files and tables. Rows pass through Arrow, so no value or type is converted."""
