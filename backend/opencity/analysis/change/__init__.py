"""What has changed between two clouds of one place, or between a register and a cloud."""
