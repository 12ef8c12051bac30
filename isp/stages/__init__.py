"""The front end and rendering."""
