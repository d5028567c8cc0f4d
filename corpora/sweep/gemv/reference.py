def reference(w, x):
    return w @ x
