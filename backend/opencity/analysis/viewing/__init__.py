"""Answers for what is on a screen: quick, and at full zoom those of the whole cloud."""
