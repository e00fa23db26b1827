"""Receives what unmodified Sentry SDKs send. Anyone can send it, so no field's type or size is believed."""
