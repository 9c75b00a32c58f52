"""The kinds of trial. Each is a module with `run(algorithm, job, meter)`.

A job has the sample's `path`, `shape`, `storage` and `row_bytes`, the `table`'s shape, `params`,
`loader`, `memory_cap_bytes`, and the mode's own `options`.
"""
