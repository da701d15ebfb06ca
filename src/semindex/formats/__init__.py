"""Readers and writers of files. `registry.FILE_FORMATS` lists the document formats."""
