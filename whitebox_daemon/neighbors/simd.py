"""Steps written in LLVM's portable vectors, because numba's own loops don't reach their speed."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils

if TYPE_CHECKING:

    def intrinsic(function: Callable[..., Any]) -> Callable[..., Any]: ...
else:
    from numba.extending import intrinsic

TILE = 32
"""Items whose bitsets lie side by side, word after word."""
TILE_ROWS = 4
"""Rows counted at once: 4 x 32 sums fill half of AVX-512's registers."""
SCAN = 64
"""Counters tested at once, one for each bit of the answer."""


def words_per_visit() -> float:
    """How many bitset words cost as much as adding 1 to a counter.

    A visit is two dependent loads and a store, about three cycles. A vector popcount does eight
    words a cycle; without one, table look-ups do about one.
    """
    features = vars(config)["CPU_FEATURES"]
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    return 3 * (8 if "+avx512vpopcntdq" in features else 1)


class _Vectors:
    """Reads and writes vectors in an intrinsic's array arguments."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.kinds = context, builder, signature.args
        self.data = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, values, strict=True)
        ]

    def pointer(self, start: Any, offset: Any, lanes: int, element: Any) -> Any:
        address = self.builder.gep(start, [offset])
        return self.builder.bitcast(address, ir.VectorType(element, lanes).as_pointer())

    def scan(self, argument: int) -> Any:
        element = self.context.get_value_type(self.kinds[argument].dtype)
        return self.pointer(self.data[argument], ir.IntType(64)(0), SCAN, element)

    def scaled_dots(self) -> Any:
        """The product of the first two arguments, of which the first may hold integers."""
        dots, scales = (self.builder.load(self.scan(argument), align=1) for argument in (0, 1))
        if dots.type != scales.type:
            dots = self.builder.sitofp(dots, scales.type)
        return self.builder.fmul(dots, scales)

    def repeated(self, value: Any, lanes: int) -> Any:
        blank = ir.Constant(ir.VectorType(value.type, lanes), ir.Undefined)
        first = self.builder.insert_element(blank, value, ir.IntType(32)(0))
        zeros = ir.Constant(ir.VectorType(ir.IntType(32), lanes), None)
        return self.builder.shuffle_vector(first, blank, zeros)


@intrinsic
def count_shared(
    _: Any, rows: Any, columns: Any, words: Any, counts: Any, stride: Any
) -> tuple[Any, Any]:
    """counts[r·stride + c] = Σ_w popcount(rows[w·TILE + r] & columns[w·TILE + c])."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vectors = _Vectors(context, builder, signature, values)
        rows, columns, words, counts, stride = vectors.data
        word, count = ir.IntType(64), context.get_value_type(signature.args[3].dtype)
        wide = ir.VectorType(word, TILE)
        popcount = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(wide, [wide]), f"llvm.ctpop.v{TILE}i64"
        )
        sums = [cgutils.alloca_once_value(builder, wide(None)) for _ in range(TILE_ROWS)]
        with cgutils.for_range(builder, words) as loop:
            offset = builder.mul(loop.index, word(TILE))
            theirs = builder.load(vectors.pointer(columns, offset, TILE, word), align=8)
            for row, total in enumerate(sums):
                ours = builder.load(builder.gep(rows, [builder.add(offset, word(row))]))
                both = builder.and_(theirs, vectors.repeated(ours, TILE))
                shared = builder.call(popcount, [both])
                builder.store(builder.add(builder.load(total), shared), total)
        for row, total in enumerate(sums):
            narrow = builder.trunc(builder.load(total), ir.VectorType(count, TILE))
            target = vectors.pointer(counts, builder.mul(stride, word(row)), TILE, count)
            builder.store(narrow, target, align=1)

    return types.void(rows, columns, types.int64, counts, types.int64), generate


@intrinsic
def raise_peaks(_: Any, dots: Any, scales: Any, peaks: Any) -> tuple[Any, Any]:
    """peaks[j] = max(peaks[j], dots[j]·scales[j]), for one scan."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vectors = _Vectors(context, builder, signature, values)
        scaled, peaks = vectors.scaled_dots(), builder.load(vectors.scan(2), align=1)
        higher = builder.select(builder.fcmp_ordered(">", scaled, peaks), scaled, peaks)
        builder.store(higher, vectors.scan(2), align=1)

    return types.void(dots, scales, peaks), generate


@intrinsic
def above_floors(
    _: Any, dots: Any, scales: Any, floors: Any, scale: Any, floor: Any
) -> tuple[Any, Any]:
    """Bit j tells whether dots[j]·scales[j]·scale ≥ min(floors[j], floor), for one scan."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = _Vectors(context, builder, signature, values)
        scale, floor = (vectors.repeated(value, SCAN) for value in values[3:])
        floors = builder.load(vectors.scan(2), align=1)
        lower = builder.select(builder.fcmp_ordered("<", floors, floor), floors, floor)
        cosines = builder.fmul(vectors.scaled_dots(), scale)
        return builder.bitcast(builder.fcmp_ordered(">=", cosines, lower), ir.IntType(SCAN))

    return types.uint64(dots, scales, floors, scales.dtype, scales.dtype), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> tuple[Any, Any]:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(1))

    return types.int64(types.uint64), generate


@intrinsic
def prefetch(_: Any, array: Any, place: Any) -> tuple[Any, Any]:
    """Ask for array[place] ahead of its use. A place past the end is harmless."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start, place = _Vectors(context, builder, signature, values).data
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(builder.gep(start, [place]), cgutils.voidptr_t)
        for_reading, keep_close, as_data = flag(0), flag(3), flag(1)
        builder.call(function, [address, for_reading, keep_close, as_data])

    return types.void(array, types.int64), generate
