"""Results to tables, charts and the report."""
