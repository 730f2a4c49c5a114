"""What differs between Linux, macOS and Windows. Hooks import this, so its imports are lazy."""
