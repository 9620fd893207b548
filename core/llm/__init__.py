"""The client for OpenAI-compatible chat completion endpoints."""
