"""The language server. Only `server` and `buffers` know the protocol, and need the extra `lsp`."""
