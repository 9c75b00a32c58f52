"""The child process that counts and samples one table, and runs its trials."""
