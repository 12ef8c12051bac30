"""What all files share: atomic writes, safe names, size limits and versions."""
