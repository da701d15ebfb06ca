"""The review page and the Annif-compatible API. They require the extra `server`."""
