"""Text processing: strings are converted to integer arrays once for each batch."""
