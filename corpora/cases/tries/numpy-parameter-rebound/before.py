import numpy as np


def main(A, B):
    B = np.empty(4096, dtype=np.float32)
    for i in range(4096):
        B[i] = A[i]
