"""Trained language and speech models from Hugging Face, exported with their data."""
