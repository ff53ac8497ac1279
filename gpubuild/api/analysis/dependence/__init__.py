"""Dependence analysis of loops."""
