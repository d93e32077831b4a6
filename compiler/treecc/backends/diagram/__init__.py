"""Draws a tree: in a terminal, as SVG, DOT or Mermaid, and on the report page."""
