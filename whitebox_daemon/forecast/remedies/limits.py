"""The limits to ask for, as systemd, Slurm and Kubernetes spell them."""

from whitebox_daemon.values.resources import LIMITED, Amounts


def round_limits(limits: Amounts) -> Amounts:
    """Up, to figures that every scheduler can take."""
    return {resource: resource.traits.unit.round_up(limit) for resource, limit in limits.items()}


def spell_limits(limits: Amounts) -> str:
    spellings = [
        spell(limits[resource])
        for resource in reversed(LIMITED)
        if resource in limits and (spell := resource.traits.limit)
    ]
    plain, systemd, slurm, kubernetes = zip(*spellings, strict=True)
    return (
        f"Ask for {' and '.join(plain)} (systemd: {' '.join(systemd)}; "
        f"Slurm: {' '.join(slurm)}; Kubernetes: {', '.join(kubernetes)})."
    )
