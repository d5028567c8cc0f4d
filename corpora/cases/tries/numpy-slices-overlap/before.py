import numpy as np


def main(A, B):
    B[1:] = B[:-1] + A[:-1]
