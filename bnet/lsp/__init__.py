"""The language server. Only `server`, `documents` and `buffers` know the protocol, and need the extra `lsp`."""
