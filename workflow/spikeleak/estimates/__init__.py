"""What a plan will cost in memory, disk and time, worked out before any network is built."""
