"""The process behind the search panel. docs/panel-protocol.md describes what it is asked."""
