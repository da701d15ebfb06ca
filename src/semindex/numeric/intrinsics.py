"""Processor operations that Numba does not expose. Only kernels can call them."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANE_COUNT = 32
_VECTOR_TYPE = ir.VectorType(ir.FloatType(), LANE_COUNT)
_MATRIX_TYPE = types.Array(types.float32, 2, "C")


@intrinsic  # type: ignore[untyped-decorator]
def add_scaled_row(
    _: Any, target: Any, target_row: Any, factor: Any, source: Any, source_row: Any
) -> Any:
    """Compute `target[target_row] += factor * source[source_row]`, for `LANE_COUNT` columns.

    Numba would unroll such a short loop into scalar code. This is one vector operation, which LLVM
    maps to the processor's SIMD instructions.
    """

    def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        target, target_row, factor, source, source_row = arguments

        def get_row_pointer(matrix: Any, row: Any) -> Any:
            data = context.make_array(_MATRIX_TYPE)(context, builder, matrix).data
            return builder.gep(builder.bitcast(data, _VECTOR_TYPE.as_pointer()), [row])

        first_lane = builder.insert_element(_VECTOR_TYPE(None), factor, ir.IntType(32)(0))
        broadcast_mask = ir.VectorType(ir.IntType(32), LANE_COUNT)(None)
        factors = builder.shuffle_vector(first_lane, first_lane, broadcast_mask)
        source_values = builder.load(get_row_pointer(source, source_row), align=4)
        products = builder.fmul(factors, source_values, flags=["contract"])
        target_pointer = get_row_pointer(target, target_row)
        sums = builder.fadd(builder.load(target_pointer, align=4), products, flags=["contract"])
        builder.store(sums, target_pointer, align=4)

    signature = types.void(_MATRIX_TYPE, types.intp, types.float32, _MATRIX_TYPE, types.intp)
    return signature, generate_code


@intrinsic  # type: ignore[untyped-decorator]
def prefetch_element(_: Any, array: Any, index: Any) -> Any:
    """Start loading `array.flat[index]` into the CPU cache. An out-of-range `index` is safe."""

    def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        prefetch = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        read_access, high_locality, data_cache = map(cgutils.int32_t, (0, 3, 1))
        builder.call(prefetch, [address, read_access, high_locality, data_cache])

    return types.void(array, types.intp), generate_code
