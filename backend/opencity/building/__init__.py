"""Building a cloud in chunks that resume, on one machine or a cluster. Each method has a folder."""
