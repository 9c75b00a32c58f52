"""Delta, Iceberg and Hudi tables, whose log says which of their files and rows are current."""
