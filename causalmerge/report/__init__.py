"""A `Result` as a terminal summary, document, table, picture or page."""
