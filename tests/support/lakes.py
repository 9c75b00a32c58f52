"""Lake tables. Delta's and Iceberg's own libraries write them.

Hudi's only reads, so its copy-on-write table is laid out here as its specification has it.
"""

import json
from importlib.util import find_spec

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tests.support.databases import require
from tests.support.ratings import saved
from tests.support.sources import arrow_table
from whitebox_daemon.tables.settings import TableSettings


class Delta:
    def __init__(self, folder, rows, **options):
        require(find_spec("deltalake"), "deltalake")
        self.folder = folder
        self.append(rows, **options)

    def append(self, rows, mode="append", **options):
        from deltalake import write_deltalake

        write_deltalake(self.folder, rows, mode=mode, **options)

    def overwrite(self, rows):
        self.append(rows, "overwrite")

    def delete_below(self, column, value):
        from deltalake import DeltaTable

        DeltaTable(self.folder).delete(f"{column} < {value}")


class Iceberg:
    def __init__(self, folder, rows):
        require(find_spec("pyiceberg"), "pyiceberg")
        from pyiceberg.catalog.memory import InMemoryCatalog

        self.folder, catalog = folder, InMemoryCatalog("test", warehouse=str(folder))
        catalog.create_namespace("shop")
        self.table = catalog.create_table("shop.ratings", rows.schema, f"file://{folder}")
        self.append, self.overwrite = self.table.append, self.table.overwrite
        if len(rows):
            self.append(rows)

    def delete_below(self, column, value):
        self.table.delete(f"{column} < {value}")


class Hudi:
    """Each commit writes the one file group anew, and leaves its earlier versions."""

    def __init__(self, folder, rows, **properties):
        require(find_spec("hudi"), "hudi")
        self.folder, self._instant = folder, 20240101000000000
        properties = {
            "hoodie.table.name": "ratings",
            "hoodie.table.type": "COPY_ON_WRITE",
            "hoodie.table.version": 6,
            "hoodie.timeline.layout.version": 1,
            "hoodie.populate.meta.fields": "false",
            "hoodie.table.keygenerator.class": "org.apache.hudi.keygen.NonpartitionedKeyGenerator",
        } | properties
        text = "".join(f"{name}={value}\n" for name, value in properties.items())
        saved(folder / ".hoodie/hoodie.properties", text)
        self.overwrite(rows)

    def overwrite(self, rows, ending="commit"):
        self._rows, self._instant = rows, self._instant + 1
        name = f"group-0_0-0-0_{self._instant}.parquet"
        pq.write_table(rows, self.folder / name)
        kinds = {"int64": "long", "double": "double", "string": "string"}
        fields = [{"name": f.name, "type": ["null", kinds[str(f.type)]]} for f in rows.schema]
        schema = json.dumps({"type": "record", "name": "rating", "fields": fields})
        commit = {
            "partitionToWriteStats": {"": [{"fileId": "group-0", "path": name}]},
            "extraMetadata": {"schema": schema},
        }
        saved(self.folder / f".hoodie/{self._instant}.{ending}", json.dumps(commit))

    def append(self, rows):
        self.overwrite(pa.concat_tables([self._rows, rows]))

    def delete_below(self, column, value):
        self.overwrite(self._rows.filter(pc.field(column) >= value))


LAKES = [Delta, Iceberg, Hudi]


def stored(lake, folder, names, rows):
    return TableSettings(path=lake(folder / "lake", arrow_table(names, rows)).folder)
