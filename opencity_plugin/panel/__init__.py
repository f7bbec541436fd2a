"""The search panel: a view over a backend process that stays alive."""
