"""The manifest, the embedded heads, and users' head scans."""
