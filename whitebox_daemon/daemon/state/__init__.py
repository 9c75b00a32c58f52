"""The state folder held against today's config, for the daemon and for commands alike."""
