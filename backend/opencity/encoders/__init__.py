"""Vision-language models: their records and files, and their text and image encoders."""
