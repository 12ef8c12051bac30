"""Descriptors, visual words and the SVM."""
