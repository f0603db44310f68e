"""Staying safe when a restore or a fail-over takes Redis back to an older copy."""
