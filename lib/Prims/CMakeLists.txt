thunderc_add_level(Prims Symbolic)
