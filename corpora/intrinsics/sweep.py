# The tensor intrinsics that sweeps use. They are tiny, to fit tiny shapes, and all TensorIR, so that they can be proved.
from tvm.s_tir import TensorIntrin
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def product_description(
    A: T.Buffer((2, 2), "float32", offset_factor=1),
    B: T.Buffer((2, 2), "float32", offset_factor=1),
    C: T.Buffer((2, 2), "float32", offset_factor=1),
):
    with T.sblock("root"):
        T.reads(C[0:2, 0:2], A[0:2, 0:2], B[0:2, 0:2])
        T.writes(C[0:2, 0:2])
        for i, j, k in T.grid(2, 2, 2):
            with T.sblock("update"):
                vi, vj, vk = T.axis.remap("SSR", [i, j, k])
                C[vi, vj] = C[vi, vj] + A[vi, vk] * B[vk, vj]


@T.prim_func(s_tir=True)
def product_implementation(
    A: T.Buffer((2, 2), "float32", strides=("a_row", 1), offset_factor=1),
    B: T.Buffer((2, 2), "float32", strides=("b_row", 1), offset_factor=1),
    C: T.Buffer((2, 2), "float32", strides=("c_row", 1), offset_factor=1),
):
    with T.sblock("root"):
        T.reads(C[0:2, 0:2], A[0:2, 0:2], B[0:2, 0:2])
        T.writes(C[0:2, 0:2])
        for k, i, j in T.grid(2, 2, 2):
            with T.sblock("outer_product"):
                vi, vj, vk = T.axis.remap("SSR", [i, j, k])
                C[vi, vj] = C[vi, vj] + A[vi, vk] * B[vk, vj]


@T.prim_func(s_tir=True)
def copy_description(A: T.Buffer((2,), "float32", offset_factor=1), B: T.Buffer((2,), "float32", offset_factor=1)):
    with T.sblock("root"):
        T.reads(A[0:2])
        T.writes(B[0:2])
        for i in range(2):
            with T.sblock("copy"):
                vi = T.axis.spatial(2, i)
                B[vi] = A[vi]


@T.prim_func(s_tir=True)
def copy_implementation(A: T.Buffer((2,), "float32", offset_factor=1), B: T.Buffer((2,), "float32", offset_factor=1)):
    with T.sblock("root"):
        T.reads(A[0:2])
        T.writes(B[0:2])
        B[1] = A[1]
        B[0] = A[0]


TensorIntrin.register("product_2x2x2", product_description, product_implementation)
TensorIntrin.register("copy_2", copy_description, copy_implementation)
