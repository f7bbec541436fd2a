"""What the plugin reads from its own folder."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BACKEND = ROOT / "backend"
ICON = ROOT / "icons" / "opencity.svg"
