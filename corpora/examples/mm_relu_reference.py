import numpy as np


def reference(a, b):
    out = np.empty((a.shape[0], b.shape[1]), dtype="float32")
    for i in range(len(a)):
        for j in range(b.shape[1]):
            total = 0.0
            for k in range(len(b)):
                total += a[i, k] * b[k, j]
            out[i, j] = max(total, 0)
    return out
