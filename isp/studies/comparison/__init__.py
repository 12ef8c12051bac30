"""Features and their combinations by average precision: what `isp compare` does."""
