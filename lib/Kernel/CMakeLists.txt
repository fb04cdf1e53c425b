thunderc_add_level(Kernel Prims)
