"""Work that goes on without the app."""
