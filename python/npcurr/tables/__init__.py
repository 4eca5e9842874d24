"""Users' long tables: reading them, and turning their rows into series and tasks."""
