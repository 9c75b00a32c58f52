from hypothesis import settings

from tests.support.memory import in_memory, on_disk  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
