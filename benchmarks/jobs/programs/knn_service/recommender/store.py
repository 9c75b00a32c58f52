"""The ratings, loaded once for all views and tasks."""

from surprise import Dataset, Reader

from . import settings

reader = Reader(line_format="user item rating", sep=",", skip_lines=1, rating_scale=(1, 5))
ratings = Dataset.load_from_file(str(settings.RATINGS_FILE), reader)
