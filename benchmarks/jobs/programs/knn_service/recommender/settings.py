from pathlib import Path

BASE_DIR = Path(__file__).resolve().parent.parent
RATINGS_FILE = BASE_DIR / "data" / "ratings.csv"
MODEL_FILE = BASE_DIR / "var" / "knn.dump"
DATABASE = BASE_DIR / "var" / "shop.sqlite3"
NEIGHBOURS = 40
TEST_SIZE = 0.1
RATINGS_TO_CHECK = 10_000
