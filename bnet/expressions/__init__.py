"""One typed tree for events and arithmetic, and its evaluation."""
