"""File formats with annotated spans."""
