import numpy as np


def main(A, B):
    C = A
    C += 1
    B[:] = C
