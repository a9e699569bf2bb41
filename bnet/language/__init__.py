"""The .bn language: from text to a checked model or query, and back to text."""
