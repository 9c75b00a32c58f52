"""What the daemon remembers, in SQLite. Only `store` and `migrations` import sqlite-utils."""
